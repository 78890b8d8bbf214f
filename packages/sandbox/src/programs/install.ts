import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type ErrorCode, ReshardError } from "@reshard/shardmap";
import { run } from "../processes/child.ts";
import { guard } from "../processes/guardian.ts";
import { isRoot } from "../processes/user.ts";
import { cached } from "./cache.ts";
import { onPath } from "./path.ts";

export async function installFromConda(name: string, spec: string): Promise<void> {
  const [conda] = ["micromamba", "mamba", "conda"].flatMap(onPath);
  if (!conda) throw new Error("micromamba, mamba and conda are not on PATH");
  await cached(name, (prefix) => {
    console.error(`Installing ${spec} from conda-forge into ${dirname(dirname(prefix))}, once.`);
    const create = [conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", spec];
    return run("sh", ["-c", 'umask 022 && exec "$@"', "sh", ...create]);
  });
}

export async function aptInstall(...names: string[]): Promise<void> {
  if (!isRoot || onPath("apt-get").length === 0) throw new Error("apt-get is missing or needs root");
  console.error(`Installing ${names.join(", ")} with apt-get.`);
  const options = { env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } };
  const install = [
    "install",
    "-qy",
    "--no-install-recommends",
    "--no-upgrade",
    "-o",
    "DPkg::Lock::Timeout=300",
    ...names,
  ];
  await run("apt-get", install, options).catch(async () => {
    await run("apt-get", ["update", "-q"], options);
    await run("apt-get", install, options);
  });
}

/** Without the setting, Debian's package would make a cluster and run it as a service. */
export async function installDebianPostgres(major?: number): Promise<void> {
  await aptInstall("postgresql-common");
  const path = `/etc/postgresql-common/createcluster.d/reshard-${process.pid}.conf`;
  const release = guard({ path });
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "create_main_cluster = false\n");
    await aptInstall(major ? `postgresql-${major}` : "postgresql");
  } finally {
    rmSync(path, { force: true });
    release();
  }
}

let lastInstall: Promise<unknown> = Promise.resolve();

/** Looks, then tries each way to install until a look succeeds. `missing` is for the error if none does. */
export async function findOrInstall<T>(
  look: () => T | undefined,
  installers: (() => Promise<void>)[],
  missing: { code: ErrorCode; name: string; debian: string; homebrew: string },
): Promise<T> {
  const reasons: string[] = [];
  let found = look();
  for (const install of installers) {
    if (found) break;
    // One at a time, as servers that start together all miss the same program.
    lastInstall = lastInstall
      .then(() => (look() ? undefined : install()))
      .catch((error: Error) => reasons.push(error.message.trim().split("\n").slice(-3).join(" ")));
    await lastInstall;
    found = look();
  }
  if (found) return found;
  const { code, name, debian, homebrew } = missing;
  const why = reasons.join("; ") || "what was installed does not fit";
  const command =
    process.platform === "darwin" ? `brew install ${homebrew}` : `sudo apt-get install ${debian}`;
  throw new ReshardError(
    code,
    `${name} is not installed, and installing it failed: ${why}.`,
    `Run: ${command}`,
  );
}

// Finds or installs the programs that only tests need.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import {
  aptInstall,
  cached,
  cacheFolder,
  entriesOf,
  findOrInstall,
  findPostgres,
  installFromConda,
  lookForPostgres,
  onPath,
  run,
} from "@reshard/sandbox";

/** For `test.skipIf`: whether this major can be had. Where RESHARD_TEST_ALL_VERSIONS is set, it must. */
export async function hasPostgres(major: number): Promise<boolean> {
  try {
    await findPostgres(major);
    return true;
  } catch (error) {
    if (process.env.RESHARD_TEST_ALL_VERSIONS) throw error;
    console.warn(`Skipping the tests on PostgreSQL ${major}. ${(error as Error).message}`);
    return false;
  }
}

/** A client program for a server of this major: that version's own if it is here, or else a newer one. */
export async function findClient(program: "pg_dump" | "psql", major: number): Promise<string> {
  const { bin } =
    lookForPostgres((found) => found === major) ??
    lookForPostgres((found) => found > major) ??
    (await findPostgres(major));
  return join(bin, program);
}

/** The path of redis-server. Installs it if that is possible. */
export function findRedis(): Promise<string> {
  return findOrInstall(
    () => onPath("redis-server")[0] ?? entriesOf(join(cacheFolder(), "redis", "bin"), /^redis-server$/)[0],
    [() => installFromConda("redis", "redis-server"), installDebianRedis],
    { code: "redis-missing", name: "Redis", debian: "redis-server", homebrew: "redis" },
  );
}

/** The path of pgbouncer, which Debian keeps off an ordinary user's PATH. Installs it if that is possible. */
export function findPgBouncer(): Promise<string> {
  const within = (root: string) => entriesOf(join(root, "usr", "sbin"), /^pgbouncer$/)[0];
  return findOrInstall(
    () => onPath("pgbouncer")[0] ?? within("/") ?? within(join(cacheFolder(), "pgbouncer")),
    [installDebianPgBouncer],
    { code: "pgbouncer-missing", name: "PgBouncer", debian: "pgbouncer", homebrew: "pgbouncer" },
  );
}

/** The path of Chromium, or else of Chrome. Installs it if that is possible. */
export function findChromium(): Promise<string> {
  const chrome = () => entriesOf("/Applications/Google Chrome.app/Contents/MacOS", /^Google Chrome$/)[0];
  return findOrInstall(
    () => ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath)[0] ?? chrome(),
    [() => aptInstall("chromium")],
    { code: "chromium-missing", name: "Chromium", debian: "chromium", homebrew: "--cask google-chrome" },
  );
}

/** Debian's redis-server package is only the service and a link to this program, which goes by its name. */
async function installDebianRedis(): Promise<void> {
  await aptInstall("redis-tools");
  await cached("redis", async (folder) => {
    mkdirSync(join(folder, "bin"), { recursive: true });
    symlinkSync("/usr/bin/redis-check-rdb", join(folder, "bin", "redis-server"));
  });
}

/** Installing Debian's package would start a service, so only its libraries are installed, and it is unpacked. */
async function installDebianPgBouncer(): Promise<void> {
  await aptInstall("libc-ares2");
  const needs = await run("apt-cache", ["depends", "pgbouncer"], { env: { ...process.env, LC_ALL: "C" } });
  await aptInstall(...(needs.match(/(?<=Depends: )lib\S+/g) ?? []));
  await cached("pgbouncer", async (folder) => {
    mkdirSync(folder);
    await run("sh", ["-c", "apt-get download -q pgbouncer && dpkg-deb -x pgbouncer_*.deb ."], {
      cwd: folder,
    });
  });
}

import { chmodSync, existsSync, lstatSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { ReshardError } from "@reshard/shardmap";
import { guard } from "../processes/guardian.ts";
import { isRoot } from "../processes/user.ts";

function candidates(): string[] {
  const { RESHARD_TEST_CACHE, XDG_CACHE_HOME } = process.env;
  if (RESHARD_TEST_CACHE) return [RESHARD_TEST_CACHE];
  // Root's home is closed to the user who runs the servers.
  const usual = isRoot ? "/var/cache" : XDG_CACHE_HOME || join(homedir(), ".cache");
  return [join(usual, "reshard"), join(tmpdir(), `reshard-cache-${process.getuid?.()}`)];
}

/** Programs are run from here, so it must be a folder that nobody else can write to. */
function claim(folder: string): boolean {
  try {
    if (mkdirSync(folder, { recursive: true, mode: 0o755 })) chmodSync(folder, 0o755);
    const stat = lstatSync(folder);
    return stat.isDirectory() && stat.uid === process.getuid?.() && (stat.mode & 0o022) === 0;
  } catch {
    return false;
  }
}

export function cacheFolder(): string {
  const folder = candidates().find(claim);
  if (folder) return folder;
  throw new ReshardError("unsafe-cache", `Cannot use ${candidates().join(" or ")} as a cache.`);
}

/**
 * The cache's entry of this name, built if it is missing. Each run builds in a folder of its own and publishes it
 * with a link: that is atomic, and a conda environment cannot be renamed.
 */
export async function cached(name: string, build: (folder: string) => Promise<unknown>): Promise<string> {
  const entry = join(cacheFolder(), name);
  if (existsSync(entry)) return entry;
  const parent = mkdtempSync(join(cacheFolder(), `.${name}-`));
  const release = guard({ path: parent });
  try {
    chmodSync(parent, 0o755);
    await build(join(parent, "entry"));
    release();
    if (!existsSync(entry) && lstatSync(entry, { throwIfNoEntry: false })) rmSync(entry);
    symlinkSync(join(parent, "entry"), entry);
  } catch (error) {
    rmSync(parent, { recursive: true, force: true });
    if (!existsSync(entry)) throw error;
  }
  return entry;
}

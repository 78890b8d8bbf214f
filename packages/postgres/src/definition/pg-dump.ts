import { execFile } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { ReshardError } from "@reshard/shardmap";
import type { NodeAddress } from "../connection.ts";
import { messageOf } from "../errors.ts";
import { ident } from "../sql.ts";
import { type ArchiveEntry, readArchive } from "./archive.ts";
import { runClient } from "./run-client.ts";

const run = promisify(execFile);

export interface PgDump {
  path: string;
  major: number;
}

let newest: PgDump | undefined;

/** RESHARD_PG_DUMP, or else the newest pg_dump on the machine. Searches again while it has none new enough. */
export async function findPgDump(atLeast = 0): Promise<PgDump | undefined> {
  if (newest && newest.major >= atLeast) return newest;
  const found = await Promise.all(candidates().map(readVersion));
  newest = found.filter((program) => program !== undefined).sort((a, b) => b.major - a.major)[0];
  return newest;
}

const DEBIAN_VERSIONS = "/usr/lib/postgresql";

function candidates(): string[] {
  if (process.env.RESHARD_PG_DUMP) return [process.env.RESHARD_PG_DUMP];
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "pg_dump"));
  // Debian's wrapper on PATH is slow to start, and leads only to the versions found here anyway.
  const direct = onPath.filter((path) => existsSync(path) && !realpathSync(path).endsWith("pg_wrapper"));
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [];
  return [...versions.map((major) => join(DEBIAN_VERSIONS, major, "bin/pg_dump")), ...direct];
}

async function readVersion(path: string): Promise<PgDump | undefined> {
  const { stdout } = await run(path, ["--version"], { timeout: 10_000 }).catch(() => ({ stdout: "" }));
  const major = /\) (\d+)/.exec(stdout)?.[1];
  return major ? { path, major: Number(major) } : undefined;
}

export interface DumpOptions {
  applicationName: string;
  signal: AbortSignal;
}

export async function dumpSchemas(
  node: NodeAddress,
  schemas: string[],
  options: DumpOptions,
): Promise<ArchiveEntry[]> {
  const program = await findPgDump();
  const args = [
    ...["--format=custom", "--schema-only", "--encoding=UTF8", "--quote-all-identifiers", "--strict-names"],
    ...["--no-publications", "--no-subscriptions", "--no-password", "--lock-wait-timeout=2000"],
    ...schemas.map((schema) => `--schema=${ident(schema)}`),
  ];
  try {
    return readArchive(await runClient(program?.path ?? "pg_dump", args, node.url, options));
  } catch (error) {
    options.signal.throwIfAborted();
    if (error instanceof ReshardError) throw error;
    const said = messageOf(error);
    const interrupted = /connection|timeout|does not exist|cache lookup failed|database system is/.test(said);
    throw new ReshardError(
      interrupted ? "pg-dump-interrupted" : "pg-dump-failed",
      `pg_dump failed on node ${node.name}: ${said.slice(0, 1000)}`,
      "Make sure that pg_dump --schema-only works on the shard's schema with the node's role.",
    );
  }
}

import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { ReshardError } from "@reshard/shardmap";
import { serverUserReaches } from "../processes/user.ts";
import { cacheFolder } from "./cache.ts";
import {
  aptInstall,
  findOrInstall,
  installDebianPgBouncer,
  installDebianPostgres,
  installDebianRedis,
  installFromConda,
} from "./install.ts";
import { entriesOf, onPath } from "./path.ts";

const OLDEST = 15;
const NEWEST = 18;

export interface PostgresInstallation {
  major: number;
  /** The folder with postgres, initdb, psql and pg_dump. */
  bin: string;
}

function inspect(bin: string): PostgresInstallation[] {
  const complete = ["postgres", "initdb", "psql", "pg_dump"].every((name) => existsSync(join(bin, name)));
  if (!complete || !serverUserReaches(bin)) return [];
  const version = execFileSync(join(bin, "postgres"), ["--version"], { encoding: "utf8" });
  const major = Number(/\) (\d+)/.exec(version)?.[1]);
  return major >= OLDEST ? [{ major, bin: realpathSync(bin) }] : [];
}

const newestFirst = (bins: string[]) => bins.flatMap(inspect).sort((a, b) => b.major - a.major);
const binOf = (prefix: string) => join(prefix, "bin");

let machine: PostgresInstallation[] = [];

function lookForPostgres(fits: (major: number) => boolean): PostgresInstallation | undefined {
  const pick = (list: PostgresInstallation[]) => list.find(({ major }) => fits(major));
  if (!pick(machine)) {
    machine = newestFirst([
      ...onPath("initdb").map((initdb) => dirname(realpathSync(initdb))),
      ...entriesOf("/usr/lib/postgresql", /^\d+$/).map(binOf),
      ...entriesOf("/usr", /^pgsql-\d+$/).map(binOf),
      ...entriesOf("/opt/homebrew/opt", /^postgresql@\d+$/).map(binOf),
    ]);
  }
  return pick(machine) ?? pick(newestFirst(entriesOf(cacheFolder(), /^postgresql-\d+$/).map(binOf)));
}

function installCommand(debian: string, homebrew: string): string {
  return process.platform === "darwin" ? `brew install ${homebrew}` : `sudo apt-get install ${debian}`;
}

/** The machine's newest PostgreSQL, or the given major. Installs it if that is possible. */
export function findPostgres(major?: number): Promise<PostgresInstallation> {
  const wanted = major ?? NEWEST;
  return findOrInstall(
    () => lookForPostgres((found) => major === undefined || found === major),
    [
      () => installFromConda(`postgresql-${wanted}`, `postgresql=${wanted}`),
      () => installDebianPostgres(major),
    ],
    (reasons) =>
      new ReshardError(
        "postgres-missing",
        `PostgreSQL ${major ?? `${OLDEST} or later`} is not installed, and installing it failed: ${reasons}.`,
        `Run: ${installCommand(major ? `postgresql-${major}` : "postgresql", `postgresql@${wanted}`)}`,
      ),
  );
}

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
    (reasons) =>
      new ReshardError(
        "redis-missing",
        `Redis is not installed, and installing it failed: ${reasons}.`,
        `Run: ${installCommand("redis-server", "redis")}`,
      ),
  );
}

/** The path of pgbouncer, which Debian keeps off an ordinary user's PATH. Installs it if that is possible. */
export function findPgBouncer(): Promise<string> {
  const within = (root: string) => entriesOf(join(root, "usr", "sbin"), /^pgbouncer$/)[0];
  return findOrInstall(
    () => onPath("pgbouncer")[0] ?? within("/") ?? within(join(cacheFolder(), "pgbouncer")),
    [installDebianPgBouncer],
    (reasons) =>
      new ReshardError(
        "pgbouncer-missing",
        `PgBouncer is not installed, and installing it failed: ${reasons}.`,
        `Run: ${installCommand("pgbouncer", "pgbouncer")}`,
      ),
  );
}

/** The path of Chromium, or else of Chrome. Installs it if that is possible. */
export function findChromium(): Promise<string> {
  const chrome = () => entriesOf("/Applications/Google Chrome.app/Contents/MacOS", /^Google Chrome$/)[0];
  return findOrInstall(
    () => ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath)[0] ?? chrome(),
    [() => aptInstall("chromium")],
    (reasons) =>
      new ReshardError(
        "chromium-missing",
        `Chromium is not installed, and installing it failed: ${reasons}.`,
        `Run: ${installCommand("chromium", "--cask google-chrome")}`,
      ),
  );
}

import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { serverUserReaches } from "../processes/user.ts";
import { cacheFolder } from "./cache.ts";
import { findOrInstall, installDebianPostgres, installFromConda } from "./install.ts";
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

export function lookForPostgres(fits: (major: number) => boolean): PostgresInstallation | undefined {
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

/** The machine's newest PostgreSQL, or the given major. Installs it if that is possible. */
export function findPostgres(major?: number): Promise<PostgresInstallation> {
  const wanted = major ?? NEWEST;
  return findOrInstall(
    () => lookForPostgres((found) => major === undefined || found === major),
    [
      () => installFromConda(`postgresql-${wanted}`, `postgresql=${wanted}`),
      () => installDebianPostgres(major),
    ],
    {
      code: "postgres-missing",
      name: `PostgreSQL ${major ?? `${OLDEST} or later`}`,
      debian: major ? `postgresql-${major}` : "postgresql",
      homebrew: `postgresql@${wanted}`,
    },
  );
}

import { type Entry, type Migration, statusOf } from "@reshard/postgres";
import { type Finding, finding, refuse } from "@reshard/shardmap";
import pMap from "p-map";

export type Pending<T> = T & { lacks: Migration[] };

interface Selection {
  acceptChanged?: boolean;
  markApplied?: boolean;
  /** The names of the targets to consider. By default all. */
  only?: string[] | undefined;
}

/** What each target lacks. Refuses files that are not the ones that were applied. */
export function findPending<T extends { name: string; record: Entry[] }>(
  targets: T[],
  migrations: Migration[],
  { acceptChanged, markApplied, only }: Selection = {},
): Pending<T>[] {
  const findings = new Map<string, Finding>();
  const given = new Set(migrations.map(({ name }) => name));
  const chosen = only && new Set(only);
  const pending = targets
    .filter(({ name }) => chosen?.has(name) ?? true)
    .map((target) => {
      const entries = new Map(target.record.map((entry) => [entry.name, entry]));
      const formerNames = new Map(
        target.record.filter(({ name }) => !given.has(name)).map(({ checksum, name }) => [checksum, name]),
      );
      const lacks = migrations.filter((migration) => {
        const { name, checksum } = migration;
        const status = statusOf(migration, entries.get(name));
        const former = !entries.has(name) && !markApplied && formerNames.get(checksum);
        if (former) findings.set(name, renamed(name, former, target.name));
        if (status === "changed" && !acceptChanged) findings.set(name, changed(name, target.name));
        if (migration.refusal && status !== "applied" && !markApplied) findings.set(name, migration.refusal);
        return status !== "applied";
      });
      return { ...target, lacks };
    });
  refuse([...findings.values()]);
  return pending;
}

const changed = (file: string, place: string): Finding =>
  finding("migration-changed", file, `${file} has changed since it was applied to ${place}.`);

const renamed = (file: string, former: string, place: string): Finding =>
  finding("migration-renamed", file, `${file} has the text that was applied to ${place} as ${former}.`);

/** Works through one stage after another. After a failure it starts nothing more, and lets the rest end. */
export async function inStages<T>(stages: T[][], concurrency: number, work: (item: T) => Promise<void>) {
  const failures: unknown[] = [];
  const start = async (item: T) => {
    if (failures.length === 0) await work(item).catch((error) => failures.push(error));
  };
  for (const stage of stages) await pMap(stage, start, { concurrency });
  if (failures.length > 0) throw failures[0];
}

/** The canary alone, and then the others. By default it is the first. */
export function canaryFirst<T extends { name: string }>(targets: T[], canary?: string): [T[], T[]] {
  const first = targets.find(({ name }) => name === canary) ?? targets[0];
  return [first ? [first] : [], targets.filter((target) => target !== first)];
}

import type { Verification } from "@reshard/contract";
import { rows } from "@reshard/postgres";
import { columnsOf, rowName } from "../../rows/matching.ts";
import { identityColumns } from "../../rows/records.ts";
import { OUT_OF_TIME, REWRITTEN, type Snapshot } from "../../stream/snapshot.ts";

import { MAX_NAMED_ROWS } from "../catch-up/writer.ts";
import { hashOf } from "./checksum.ts";
import type { Part } from "./parts.ts";

/** Views of both nodes at the same point of the stream. */
export interface Views {
  source: Snapshot;
  target: Snapshot;
  sameEncoding: boolean;
}

export interface Flaw {
  mismatch: Verification["mismatches"][number];
  /** Holds for every row that differs, and for few others. */
  condition: string;
}

export type Comparison = { rows: number; flaw?: Flaw } | typeof OUT_OF_TIME | typeof REWRITTEN;

interface Tally {
  label: string;
  count: string;
  sum: string | null;
}

const ROWS_PER_BUCKET = 64;
const MAX_BUCKETS = 65_536;
const MAX_ROWS_LISTED = 100_000;

/** Compares count and hash sum inside PostgreSQL. If they differ, narrows that to buckets of keys, then to keys. */
export async function compare(views: Views, part: Part): Promise<Comparison> {
  const whole = await tallyBoth(views, [part], null);
  if (typeof whole === "symbol") return whole;
  const count = Number(whole.source[0]?.count);
  if (differing(whole).length === 0) return { rows: count };

  const identity = identityColumns(part.table);
  const size = Math.max(count, Number(whole.target[0]?.count));
  const bucketCount = Math.min(Math.ceil(size / ROWS_PER_BUCKET), MAX_BUCKETS);
  const bucket = `(${hashOf(identity, views.sameEncoding)} & 4294967295) % ${bucketCount}`;
  const buckets = await tallyBoth(views, [part], bucket);
  if (typeof buckets === "symbol") return buckets;
  const bad = differing(buckets);
  const within = (some: string[]) => `${part.condition} and ${bucket} = any('{${some}}'::bigint[])`;

  const { prefix, sql } = rowName(part.table, columnsOf("t", identity));
  const listed = bad.slice(0, Math.ceil((MAX_ROWS_LISTED * bucketCount) / size));
  const keys = await tallyBoth(views, [{ ...part, condition: within(listed) }], `${sql} collate "C"`);
  if (typeof keys === "symbol") return keys;
  const named = differing(keys).sort(new Intl.Collator("en", { numeric: true }).compare);
  const mismatch = {
    table: part.table.label,
    // Each bucket that was not listed has at least one.
    rows: named.length + bad.length - listed.length,
    keys: named.slice(0, MAX_NAMED_ROWS).map((key) => prefix + key),
  };
  return { rows: count, flaw: { mismatch, condition: within(bad) } };
}

/** Compares the parts in one statement on each node, and returns the row counts of those that are thereby proved. */
export async function findAgreeing(views: Views, parts: Part[]): Promise<Map<Part, number>> {
  const tallies = await tallyBoth(views, parts, null);
  if (typeof tallies === "symbol") return new Map();
  const bad = new Set(differing(tallies));
  const good = tallies.source.filter(({ label }) => !bad.has(label));
  return new Map(good.map(({ label, count }) => [parts[Number(label)] as Part, Number(count)]));
}

/** Without a `group`, each part has one tally, labelled with its place. */
async function tallyBoth(views: Views, parts: Part[], group: string | null) {
  const tally = (view: Snapshot, side: "onSource" | "onTarget") => {
    const selects = parts.map(
      ({ table, condition }, place) =>
        `select ${group ?? `'${place}'`} as label, count(*), sum(${hashOf(table.columns, views.sameEncoding)})
         from only ${table[side].name} t where ${table[side].moving(condition)} ${group ? "group by 1" : ""}`,
    );
    const names = parts.map(({ table }) => table[side].name);
    return view.readTables(names, (client) => rows<Tally>(client, selects.join(" union all ")));
  };
  const [source, target] = await Promise.all([
    tally(views.source, "onSource"),
    tally(views.target, "onTarget"),
  ]);
  if (source === REWRITTEN || target === REWRITTEN) return REWRITTEN;
  return source === OUT_OF_TIME || target === OUT_OF_TIME ? OUT_OF_TIME : { source, target };
}

/** The labels whose tallies are not the same on both nodes. */
function differing({ source, target }: { source: Tally[]; target: Tally[] }): string[] {
  const index = (tallies: Tally[]) =>
    new Map(tallies.map(({ label, count, sum }) => [label, `${count} ${sum}`]));
  const [ours, theirs] = [index(source), index(target)];
  return [...new Set([...ours.keys(), ...theirs.keys()])].filter(
    (label) => ours.get(label) !== theirs.get(label),
  );
}

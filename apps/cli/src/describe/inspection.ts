import type { Inspection, TableRule } from "@reshard/shardmap";
import { count, size } from "@reshard/units";
import { findingLines, indented, percent, section, table, tableIfAny } from "../print.ts";

const describeRule = (rule: TableRule) =>
  typeof rule === "object" && "via" in rule ? ["via", rule.via] : ["keyed", [rule].flat().join(", ")];

function describeClasses({ draft: { layout }, guesses }: Inspection): string[] {
  const reasons = new Map(guesses.map((guess) => [guess.table, `confirm: ${guess.reason}`]));
  return indented(
    table([
      ...Object.entries(layout.tables).map(([name, rule]) => [name, ...describeRule(rule)]),
      ...(["reference", "local"] as const).flatMap((kind) =>
        (layout[kind] ?? []).map((name) => [name, kind, reasons.get(name) ?? "sharded rows depend on it"]),
      ),
    ]),
  );
}

function describeSpread({ spread }: Inspection): string[] {
  const extremes = (field: "rows" | "bytes", show: (value: string) => string) => {
    const sorted = spread.shards.map((shard) => shard[field]).sort((a, b) => Number(a) - Number(b));
    return [field, ...[0, sorted.length >> 1, -1].map((at) => show(sorted.at(at) ?? "0"))];
  };
  const empty = spread.shards.filter(({ rows }) => rows === "0").length;
  return [
    `  ${count(spread.tenants)} keys, ${count(spread.rows)} rows and ${size(spread.bytes)} over ${count(spread.shards.length)} shards, ${count(empty)} of them empty`,
    ...indented(
      table([["PER SHARD", "LEAST", "MEDIAN", "MOST"], extremes("rows", count), extremes("bytes", size)]),
    ),
  ];
}

function describeBiggest({ spread }: Inspection): string[] {
  const rows = spread.biggest.map(({ key, shard, rows, bytes }) => [
    JSON.stringify(key),
    shard,
    count(rows),
    size(bytes),
    percent(Number(bytes), Number(spread.bytes)),
  ]);
  return indented(tableIfAny(["KEY", "SHARD", "ROWS", "BYTES", "SHARE"], rows));
}

export function describeInspection(inspection: Inspection): string[] {
  const { looseForeignKeys, sequences, warnings, findings } = inspection;
  return [
    "Tables",
    ...describeClasses(inspection),
    ...section("Spread", describeSpread(inspection)),
    ...section("Biggest keys", describeBiggest(inspection)),
    ...section(
      "Sequences that the nodes will share",
      indented(table(sequences.map(({ name, room }) => [name, `${count(room)} values left`]))),
    ),
    ...section(
      "Foreign keys that may cross tenants",
      indented(table(looseForeignKeys.map(({ name, from, to }) => [name, `${from} -> ${to}`]))),
    ),
    ...section(
      "Rows that do cross (at most 5 for each foreign key); a move that would part them is refused",
      looseForeignKeys.flatMap(({ crossingRows }) => indented(crossingRows)),
    ),
    ...section("Warnings", findingLines(warnings)),
    ...section("To put right first", findingLines(findings)),
  ];
}

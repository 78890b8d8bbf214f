import { type OutlinePart, readOutline } from "@reshard/postgres";
import { condemn } from "../../receiver.ts";
import { Setback } from "../../runtime/faults.ts";
import type { Stream } from "../../runtime/stream.ts";
import { confirmShape, type Shape } from "../../shape.ts";
import { MAX_NAMED_ROWS } from "../catch-up/writer.ts";
import { reportMismatches } from "./report.ts";

/** Equal rows are not enough: the copy must also have the same columns, indexes, constraints and triggers. */
export async function compareDefinitions(
  stream: Stream,
  shape: Pick<Shape, "fingerprint" | "subject">,
): Promise<void> {
  const [original, copy] = await Promise.all([
    stream.source.use((client) => readOutline(client, shape.subject.schemas, "original")),
    stream.target.use((client) => readOutline(client, shape.subject.schemas, "copy")),
  ]);
  const differences = [...absent(original, copy, "lacks"), ...absent(copy, original, "has an extra")];
  if (differences.length === 0) return;
  await confirmShape(stream, shape);
  const mismatches = [...Map.groupBy(differences, ({ table }) => table)].map(([table, found]) => ({
    table,
    rows: 0,
    keys: found.slice(0, MAX_NAMED_ROWS).map(({ fault }) => fault),
  }));
  await reportMismatches(stream, mismatches);
  await condemn(stream);
  const { table, fault } = differences[0] ?? {};
  const hint = `Make sure that nothing runs DDL on the copy on ${stream.target.name}, then resume.`;
  throw new Setback("definition-differs", `The copy of ${table} ${fault}, so the copy is made anew.`, hint);
}

function absent(parts: OutlinePart[], others: OutlinePart[], verb: string) {
  const present = new Set(others.map((part) => JSON.stringify(part)));
  return parts
    .filter((part) => !present.has(JSON.stringify(part)))
    .map(({ schema, relation, part }) => ({ table: `${schema}.${relation}`, fault: `${verb} ${part}` }));
}

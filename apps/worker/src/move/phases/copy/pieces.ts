import { literal } from "@reshard/postgres";
import type pg from "pg";
import { beginReceiving, hush } from "../../receiver.ts";
import { pipeRows } from "../../rows/pipe.ts";
import type { Stream } from "../../runtime/stream.ts";
import { REWRITTEN, type Snapshot } from "../../stream/snapshot.ts";
import type { Piece } from "./plan.ts";
import { inRange } from "./ranges.ts";

/** Copies the pieces together if it can, and else one by one. Returns how each try ended: undefined if well. */
export async function copyPieces(stream: Stream, snapshot: Snapshot, pieces: Piece[]): Promise<unknown[]> {
  const outcome = await snapshot.readTables(
    pieces.map(({ table }) => table.onSource.name),
    (source) => stream.target.write((target) => transfer(stream, source, target, pieces)),
  );
  if (outcome !== REWRITTEN || pieces.length === 1) return [outcome];
  const outcomes: unknown[] = [];
  for (const piece of pieces) outcomes.push(...(await copyPieces(stream, snapshot, [piece])));
  return outcomes;
}

/** The rows commit together with the marks that they are done. */
async function transfer(
  stream: Stream,
  source: pg.Client,
  target: pg.Client,
  pieces: Piece[],
): Promise<void> {
  const hushed = (when: "before" | "after") => pieces.map(({ table }) => hush(table)[when]).join("");
  await target.query(`${beginReceiving(stream, { durable: false })}; ${hushed("before")}`);
  const done = [];
  for (const { table, chunk } of pieces)
    done.push({ ...chunk, rows: await pipeRows(source, target, table, inRange(chunk)) });
  const marks = done.map(
    ({ key, first, end, filenode, rows, bytes }) =>
      `(${stream.id}, ${literal(key)}, ${first}, ${end}, ${filenode}, ${rows}, ${bytes})`,
  );
  await target.query(`${hushed("after")} insert into reshard.chunks values ${marks}; commit`);
  for (const { key, rows, bytes } of done) stream.progress.addCopied(key, rows, bytes);
}

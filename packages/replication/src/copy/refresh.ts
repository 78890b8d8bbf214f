import { emitMarker, forgetRowsSql, updateStreamSql } from "@reshard/node";
import { literal, one } from "@reshard/postgres";
import type pg from "pg";
import { Restart } from "../errors.ts";
import { beginReceiving, type Chunks, invalidateTables, readCopyState } from "../records.ts";
import { copyRows, deleteRows } from "../rows/transfer.ts";
import type { SourceSnapshot } from "../snapshot.ts";
import type { PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { disableTriggers, type MovingTable, withChildren } from "../table.ts";
import { StreamReader } from "../wal/reader.ts";
import { streamsInBinary, TableChanged } from "../wal/relations.ts";
import { gaps, inRange, type TableSize } from "./plan.ts";
import { TouchedKeys } from "./touched.ts";

/**
 * Brings the finished chunks up to a new snapshot, in one transaction, and returns those that remain.
 * Replaying the stream instead would be wrong: an update can move a row into or out of a finished range.
 */
export async function refresh(
  stream: Stream,
  prepared: PreparedTables,
  snapshot: SourceSnapshot,
  done: Chunks,
  sizes: Map<number, TableSize>,
): Promise<Chunks> {
  const { position: lsn } = await readCopyState(stream);
  const advanceSql = updateStreamSql(stream.key, { position: snapshot.lsn, needsRefresh: false });
  const started = prepared.tables.filter((table) => done.has(table.id));
  if (started.length === 0 || lsn === null) {
    await stream.target.rows(`${stream.target.receiverGuard}; ${advanceSql}`);
    return done;
  }
  const chunksOf = (table: MovingTable) => done.get(table.id) ?? [];
  const isUnfinished = (table: MovingTable) => gaps(chunksOf(table)).length > 0;
  // After a rewrite, the finished block ranges of an unfinished table hold other rows.
  const rearranged = started.filter(
    (table) => isUnfinished(table) && chunksOf(table)[0]?.filenode !== sizes.get(table.oid)?.filenode,
  );
  // While a parent table is unfinished, the target cannot tell which child rows have changed shards.
  const orphaned = started.filter(({ scope }) => scope?.parents.some(isUnfinished));
  const binary = streamsInBinary(prepared.tables);
  using reader = new StreamReader(stream, lsn, binary);
  await stream.source.use(emitMarker);

  const refreshAll = async (source: pg.Client, target: pg.Client) => {
    await target.query(`${beginReceiving(stream)}; set local idle_in_transaction_session_timeout = 0`);
    const touched = new TouchedKeys({ source, target }, binary);
    await touched.gather(reader, started, snapshot.lsn);
    const emptied = new Set(withChildren(started, [...rearranged, ...orphaned, ...touched.truncated]));
    const changed = withChildren(started, touched.tables).filter((table) => !emptied.has(table));
    // Child tables come first in both lists, as their rows are found through their parents'.
    for (const table of emptied) await empty(stream, target, table);
    for (const table of changed) {
      await deleteRows(target, table, touched.conditions(table, "onTarget").map(table.onTarget.moving));
    }
    for (const table of changed) {
      const finished = gaps(chunksOf(table)).map((gap) => ` and not (${inRange(gap)})`);
      const conditions = touched
        .conditions(table, "onSource")
        .map((condition) => condition + finished.join(""));
      if (await copyRows(source, target, table, conditions)) continue;
      if (table.scope?.hasChildren) throw new Restart(`${table.label} was rewritten`);
      await empty(stream, target, table);
      emptied.add(table);
    }
    await target.query(`${touched.dropSql()} ${advanceSql}; commit`);
    return emptied;
  };
  const emptied = await snapshot
    .read("Bringing the finished chunks up to date", (source) =>
      stream.target.write((target) => refreshAll(source, target)),
    )
    .catch((error) => startTableOver(stream, error));
  reader.acknowledged = snapshot.lsn;
  reader.acknowledge();
  const kept = started.filter((table) => !emptied.has(table));
  return new Map(kept.map((table) => [table.id, chunksOf(table)]));
}

async function empty(stream: Stream, target: pg.Client, table: MovingTable): Promise<void> {
  const { name } = table.onTarget;
  const { before, after } = disableTriggers(table);
  const { referenced } = await one<{ referenced: boolean }>(
    target,
    `select exists (select from pg_constraint where confrelid = ${literal(name)}::regclass) as referenced`,
  );
  const remove =
    referenced || table.scope
      ? `delete from only ${name} t where ${table.onTarget.moving("true")}`
      : `truncate only ${name}`;
  await target.query(`${before} ${remove}; ${after} ${forgetRowsSql(stream.key, [table.id])}`);
}

/** Rethrows. If the WAL shows another definition of a table than the catalog did, the next attempt copies that table again. */
export async function startTableOver(stream: Stream, error: unknown): Promise<never> {
  if (!(error instanceof TableChanged)) throw error;
  await invalidateTables(stream, [error.table.id]);
  throw new Restart(error.message);
}

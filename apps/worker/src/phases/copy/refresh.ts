import { emitMarker, type Lsn, literal, one } from "@reshard/postgres";
import type pg from "pg";
import {
  beginReceiving,
  distrust,
  forgetRowsSql,
  hush,
  readReceiver,
  setPositionSql,
} from "../../receiver.ts";
import { copyRows, deleteRows } from "../../rows/replace.ts";
import { Restart } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import type { Shape } from "../../shape.ts";
import { StreamReader } from "../../stream/reader.ts";
import { streamsInBinary, TableChanged } from "../../stream/relations.ts";
import { OUT_OF_TIME, type Snapshot, snapshotTooShort } from "../../stream/snapshot.ts";
import { type MovingTable, withFollowers } from "../../table.ts";
import type { DoneChunk, TableSize } from "./plan.ts";
import { gaps, inRange } from "./ranges.ts";
import { TouchedKeys } from "./touched.ts";

type Chunks = Map<string, DoneChunk[]>;

/**
 * Brings the finished chunks up to a new snapshot, in one transaction, and returns those that remain.
 * Replaying the stream instead would be wrong: an update can move a row into or out of a finished range.
 */
export async function refresh(
  leg: Leg,
  shape: Shape,
  snapshot: Snapshot & { position: Lsn },
  done: Chunks,
  sizes: Map<number, TableSize>,
): Promise<Chunks> {
  const { position } = await readReceiver(leg);
  const started = shape.tables.filter((table) => done.has(table.id));
  if (started.length === 0 || position === null) {
    await leg.taker.rows(`${leg.taker.receiverGuard}; ${arriveSql(leg, snapshot.position)}`);
    return done;
  }
  const chunksOf = (table: MovingTable) => done.get(table.id) ?? [];
  const isUnfinished = (table: MovingTable) => gaps(chunksOf(table)).length > 0;
  // A rewrite upsets the ranges of an unfinished table.
  const rearranged = started.filter(
    (table) => isUnfinished(table) && chunksOf(table)[0]?.filenode !== sizes.get(table.oid)?.filenode,
  );
  // Nothing would tell which of their parents changed shards, as those are to be copied again.
  const orphaned = started.filter(({ scope }) => scope?.parents.some(isUnfinished));
  const binary = streamsInBinary(shape.tables);
  using reader = new StreamReader(leg, position, binary);
  await leg.giver.use(emitMarker);

  const refreshAll = async (giver: pg.Client, taker: pg.Client) => {
    await taker.query(`${beginReceiving(leg)}; set local idle_in_transaction_session_timeout = 0`);
    const touched = new TouchedKeys({ giver, taker }, binary);
    await touched.gather(reader, started, snapshot.position);
    const emptied = new Set(withFollowers(started, [...rearranged, ...orphaned, ...touched.truncated]));
    const changed = withFollowers(started, touched.tables).filter((table) => !emptied.has(table));
    // Followers come first in both lists, as their rows are found through their parents'.
    for (const table of emptied) await empty(leg, taker, table);
    for (const table of changed) {
      await deleteRows(taker, table, touched.conditions(table, "onTaker").map(table.onTaker.moving));
    }
    for (const table of changed) {
      const finished = gaps(chunksOf(table)).map((gap) => ` and not (${inRange(gap)})`);
      const conditions = touched
        .conditions(table, "onGiver")
        .map((condition) => condition + finished.join(""));
      if (await copyRows(giver, taker, table, conditions)) continue;
      if (table.scope?.hasFollowers) throw new Restart(`${table.label} was rewritten`);
      await empty(leg, taker, table);
      emptied.add(table);
    }
    await taker.query(`${touched.dropSql()} ${arriveSql(leg, snapshot.position)}; commit`);
    return emptied;
  };
  const emptied = await snapshot
    .read((giver) => leg.taker.write((taker) => refreshAll(giver, taker)))
    .catch((error) => startTableOver(leg, error));
  if (emptied === OUT_OF_TIME) throw snapshotTooShort("Bringing the finished chunks up to date");
  reader.acknowledged = snapshot.position;
  reader.acknowledge();
  const kept = started.filter((table) => !emptied.has(table));
  return new Map(kept.map((table) => [table.id, chunksOf(table)]));
}

function arriveSql(leg: Leg, position: Lsn): string {
  return `${setPositionSql(leg, position)}; update reshard.streams set needs_refresh = false where move = ${leg.id}`;
}

async function empty(leg: Leg, taker: pg.Client, table: MovingTable): Promise<void> {
  const { name } = table.onTaker;
  const { before, after } = hush(table);
  const { referenced } = await one<{ referenced: boolean }>(
    taker,
    `select exists (select from pg_constraint where confrelid = ${literal(name)}::regclass) as referenced`,
  );
  const remove =
    referenced || table.scope
      ? `delete from only ${name} t where ${table.onTaker.moving("true")}`
      : `truncate only ${name}`;
  await taker.query(`${before} ${remove}; ${after} ${forgetRowsSql(leg, [table.id])}`);
}

/** Rethrows. If the stream no longer fits a table, the next attempt copies that table again. */
export async function startTableOver(leg: Leg, error: unknown): Promise<never> {
  if (!(error instanceof TableChanged)) throw error;
  await distrust(leg, [error.table.id]);
  throw new Restart(error.message);
}

import type { FinishedState, LedgerEntry, Progress } from "@reshard/contract";
import { and, eq, getTableColumns, isNull, sql } from "drizzle-orm";
import { now, type Sql } from "../database.ts";
import { isHeld, noLease } from "../lease.ts";
import { ledger, moves } from "../schema/moves.ts";

export type MoveRow = typeof moves.$inferSelect;

const { progress: _, ...columns } = getTableColumns(moves);
/** All but the progress, which is large when there are many tables. */
export const leanColumns = columns;
export type LeanRow = Omit<MoveRow, "progress">;

export const held = isHeld(moves);

/** A move that is in doubt is worked on even if it has been stopped, as its shards may have no owner that takes writes. */
export const runnable = and(
  isNull(moves.finishedAt),
  sql`(${moves.inDoubt} or ${moves.state} not in ('paused', 'failed'))`,
);

export const takeable = and(
  runnable,
  sql`not ${held}`,
  sql`coalesce(${moves.notBefore} <= clock_timestamp(), true)`,
);

/** Between two attempts no worker has a move, but only for a moment. */
const lacksWorker = sql<boolean>`(${takeable} and clock_timestamp() >
  greatest(${moves.leaseUntil}, coalesce(${moves.notBefore}, ${moves.createdAt}) + interval '3 s'))`;

export const shownColumns = { ...getTableColumns(moves), lacksWorker };

const noProgress = { tables: [], rows: "0", bytes: "0", totalBytes: "0", changesApplied: "0" };

/** Blanks the rates of a move that has no worker, as the last report would look current. */
export function show({ lacksWorker, ...move }: MoveRow & { lacksWorker: boolean }): MoveRow {
  if (!lacksWorker) return move;
  const progress: Progress = {
    ...(move.progress ?? noProgress),
    ...{ bytesPerSecond: 0, lagBytes: null, secondsLeft: null, throttled: null },
    waitingFor: "a worker, as none is working on the move",
  };
  return { ...move, progress };
}

export const movesShards = eq(moves.kind, "shards");

/** In the order in which the entries were made. */
export function readLedger(db: Sql, move: string, limit = -1, offset = 0): Promise<LedgerEntry[]> {
  return db
    .select({ node: ledger.node, kind: ledger.kind, name: ledger.name, detail: ledger.detail })
    .from(ledger)
    .where(eq(ledger.move, move))
    .orderBy(ledger.id)
    .limit(limit)
    .offset(offset);
}

export const endedAs = (state: FinishedState) => ({
  state,
  error: null,
  pauseRequested: false,
  finishedAt: now,
  ...noLease,
});

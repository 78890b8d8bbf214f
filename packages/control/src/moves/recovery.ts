import type { FinishedState, LedgerEntry, Move } from "@reshard/contract";
import { and, eq, inArray, isNull, sql } from "drizzle-orm";
import { batches, type Sql, Store } from "../database.ts";
import { noLease } from "../lease.ts";
import { keyspaces } from "../schema/fleet.ts";
import { ledger, moves, movingShards } from "../schema/moves.ts";
import { type NewKeyspace, ruleOf } from "../stores/keyspaces.ts";
import { fleetAddresses, type MapChange, publishMap } from "../stores/maps.ts";
import { addEvent } from "./events.ts";
import type { NewMove } from "./index.ts";
import { endedAs, held, type LeanRow, leanColumns } from "./rows.ts";

export type MoveRecord = LeanRow;
export type RevivedMove = NewMove &
  Pick<Move, "attempt" | "state" | "phase" | "goal" | "switchedAt" | "rolledBackAt">;

/**
 * Nothing tells how many versions a restored database has lost. A keyspace gets far fewer than one a
 * second, so the seconds since 2026 are past them all, after any number of restores.
 */
const unseenVersion = sql`greatest(${keyspaces.version} + 1000,
  extract(epoch from clock_timestamp() - timestamptz '2026-01-01 00:00Z')::integer)`;

/** Writes what the nodes know into a control database that has lost it. Call it inside `Control.exclusively`. */
export class Recovery extends Store {
  /** The moves and reference streams that have not ended. */
  unfinished(): Promise<(MoveRecord & { held: boolean })[]> {
    return this.db.sql
      .select({ ...leanColumns, held })
      .from(moves)
      .where(isNull(moves.finishedAt));
  }

  /** Those whose ids end in one of the tags, finished or not. */
  tagged(tags: string[]): Promise<MoveRecord[]> {
    return this.db.sql
      .select(leanColumns)
      .from(moves)
      .where(inArray(sql`right(${moves.id}::text, 12)`, tags));
  }

  /** What the unfinished moves have put on the nodes. */
  ledgers() {
    return this.db.sql
      .select({ move: ledger.move, node: ledger.node, kind: ledger.kind, name: ledger.name })
      .from(ledger);
  }

  rebuildMap(name: string, change: Pick<MapChange, "shards" | "layout" | "rule">): Promise<void> {
    return this.db.transaction((tx) => rebuild(tx, name, change));
  }

  restoreKeyspace(keyspace: NewKeyspace, shards: NonNullable<MapChange["shards"]>): Promise<void> {
    return this.db.transaction(async (tx) => {
      await tx.insert(keyspaces).values({ ...keyspace, version: 0 });
      await rebuild(tx, keyspace.name, { shards, layout: keyspace.layout, rule: ruleOf(keyspace) });
    });
  }

  /** Makes or overwrites a move's record, adds to its ledger, and deposes any worker that holds it. */
  revive(move: RevivedMove, entries: LedgerEntry[], why: string): Promise<void> {
    const { id, keyspace, shards, attempt, state } = move;
    const fresh = { finishedAt: null, error: null, notBefore: null, retries: 0, approved: false, ...noLease };
    const set = { ...move, ...fresh, pauseRequested: state === "paused" };
    return this.db.transaction(async (tx) => {
      await tx
        .insert(moves)
        .values(set)
        .onConflictDoUpdate({
          target: moves.id,
          set: { ...set, attempt: sql`greatest(${moves.attempt}, ${attempt})` },
        });
      await tx.delete(movingShards).where(eq(movingShards.move, id));
      const claims = shards.map((shard) => ({ keyspace, shard: shard.id, move: id }));
      for (const batch of batches(claims)) await tx.insert(movingShards).values(batch);
      for (const batch of batches(entries.map((entry) => ({ ...entry, move: id }))))
        await tx.insert(ledger).values(batch).onConflictDoNothing();
      await addEvent(tx, id, "doctor", why);
    });
  }

  /** Ends the record of a move that has ended on the nodes. */
  close(id: string, state: FinishedState, why: string): Promise<void> {
    return this.db.transaction(async (tx) => {
      await tx
        .update(moves)
        .set(endedAs(state))
        .where(and(eq(moves.id, id), isNull(moves.finishedAt)));
      await tx.delete(movingShards).where(eq(movingShards.move, id));
      await tx.delete(ledger).where(eq(ledger.move, id));
      await addEvent(tx, id, "doctor", why);
    });
  }
}

async function rebuild(
  tx: Sql,
  name: string,
  change: Pick<MapChange, "shards" | "layout" | "rule">,
): Promise<void> {
  await tx.update(keyspaces).set({ version: unseenVersion }).where(eq(keyspaces.name, name));
  await publishMap(tx, name, {
    ...change,
    reason: "rebuilt from the nodes",
    nodes: await fleetAddresses(tx),
  });
}

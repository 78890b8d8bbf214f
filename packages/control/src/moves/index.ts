import { setTimeout as sleep } from "node:timers/promises";
import {
  applyVerb,
  awaitsOutcome,
  inDoubtError,
  isBrake,
  isFinished,
  type LedgerEntry,
  type Move,
  type MoveOptions,
  type Page,
  type State,
  type Verb,
} from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap";
import { and, desc, eq, isNull, or, sql } from "drizzle-orm";
import { batches, found, fromNow, msUntil, only, type Sql, Store, withId } from "../database.ts";
import { noLease, type Pending } from "../lease.ts";
import { events, moves, movingShards } from "../schema/moves.ts";
import { getKeyspace, placementsAt, steady } from "../stores/maps.ts";
import { addEvent } from "./events.ts";
import { MoveLease } from "./lease.ts";
import {
  held,
  type LeanRow,
  leanColumns,
  type MoveRow,
  movesShards,
  readLedger,
  runnable,
  show,
  shownColumns,
} from "./rows.ts";

export type NewMove = Pick<Move, "id" | "keyspace" | "from" | "to" | "shards" | "options">;

const doubtWaitMs = 2000;

const known = <T>(id: string, rows: T[]) => found(rows, "unknown-move", `There is no move ${id}`);

export class Moves extends Store {
  async find(id: string): Promise<MoveRow | undefined> {
    return (await this.db.sql.select(shownColumns).from(moves).where(withId(moves, id))).map(show)[0];
  }

  async get(id: string): Promise<MoveRow> {
    return show(known(id, await this.db.sql.select(shownColumns).from(moves).where(withId(moves, id))));
  }

  /** Newest first. */
  async list({
    keyspace,
    state,
    limit,
    offset,
  }: Page & { keyspace?: string; state?: State }): Promise<MoveRow[]> {
    const rows = await this.db.sql
      .select(shownColumns)
      .from(moves)
      .where(
        and(
          movesShards,
          keyspace ? eq(moves.keyspace, keyspace) : undefined,
          state && eq(moves.state, state),
        ),
      )
      .orderBy(desc(moves.createdAt), moves.id)
      .limit(limit)
      .offset(offset);
    return rows.map(show);
  }

  unfinished(keyspace?: string): Promise<LeanRow[]> {
    return this.db.sql
      .select(leanColumns)
      .from(moves)
      .where(and(movesShards, isNull(moves.finishedAt), keyspace ? eq(moves.keyspace, keyspace) : undefined));
  }

  /** The moves and reference streams that are to be worked on. */
  pending(): Promise<(Pending & Pick<Move, "kind" | "inDoubt">)[]> {
    const { id: subject, kind, inDoubt, notBefore } = moves;
    return this.db.sql
      .select({ subject, kind, inDoubt, held, inMs: msUntil(notBefore) })
      .from(moves)
      .where(runnable);
  }

  /** Begins the next attempt. null if the move is finished, stopped, backing off or held by a live lease. */
  take(id: string): Promise<MoveLease | null> {
    return MoveLease.take(this.db, id);
  }

  async refuseMoving(keyspace: string, shards: number[]): Promise<void> {
    const [moving] = await this.db.sql
      .select({ shard: movingShards.shard, id: moves.id, state: moves.state })
      .from(movingShards)
      .innerJoin(moves, eq(moves.id, movingShards.move))
      .where(and(eq(movingShards.keyspace, keyspace), sql`${movingShards.shard} = any(${sql.param(shards)})`))
      .limit(1);
    if (!moving) return;
    throw new ReshardError(
      "shard-moving",
      `Shard ${moving.shard} of ${keyspace} is already in move ${moving.id}, which is ${moving.state}`,
    );
  }

  /** Call it inside `Control.exclusively`. */
  async create(move: NewMove): Promise<MoveRow> {
    await this.refuseMoving(
      move.keyspace,
      move.shards.map((shard) => shard.id),
    );
    return this.db.transaction(async (tx) => {
      const owners = await placementsAt(tx, steady(await getKeyspace(tx, move.keyspace)));
      const stale = move.shards.find(
        ({ id, epoch }) => owners[id]?.node !== move.from || owners[id].epoch !== epoch,
      );
      if (stale) {
        throw new ReshardError(
          "map-changed",
          `Shard ${stale.id} changed its owner while the move was being checked`,
          "Ask for the move again.",
        );
      }
      const created = only(await tx.insert(moves).values(move).returning());
      const claims = move.shards.map(({ id }) => ({ keyspace: move.keyspace, shard: id, move: move.id }));
      for (const batch of batches(claims)) await tx.insert(movingShards).values(batch);
      await addEvent(
        tx,
        move.id,
        "created",
        `${move.shards.length} shard(s) from ${move.from} to ${move.to}`,
      );
      return created;
    });
  }

  /** A verb whose meaning depends on a cutover that may be committing waits a while for its outcome. */
  command(id: string, verb: Verb): Promise<MoveRow> {
    return this.#unlessInDoubt(async (tx, mayWait) => {
      const mine = withId(moves, id);
      const locked = await tx.select({ move: moves, held }).from(moves).where(mine).for("no key update");
      const { move, held: isHeld } = known(id, locked);
      if (move.kind === "reference") {
        throw new ReshardError(
          "wrong-state",
          `${verb} is not possible for ${id}, which keeps reference tables current and is no move`,
          "It ends by itself once its node has no shards.",
        );
      }
      if (mayWait && awaitsOutcome(verb, move)) return null;
      const change = applyVerb(verb, move, isHeld);
      if (!change) return move;
      await addEvent(tx, id, "operator", `${verb} requested`);
      // A holder whose lease lapsed may still wake up, and must not undo the change.
      const changes = {
        ...change,
        notBefore: fromNow(0),
        retries: 0,
        failures: null,
        ...(isHeld ? {} : noLease),
      };
      return only(await tx.update(moves).set(changes).where(mine).returning());
    });
  }

  /** The worker that holds the move hears of it at once. */
  setOptions(id: string, wanted: Partial<MoveOptions>): Promise<MoveRow> {
    return this.#unlessInDoubt(async (tx, mayWait) => {
      const move = known(id, await tx.select().from(moves).where(withId(moves, id)).for("no key update"));
      if (isFinished(move.state)) {
        const hint = "Only an unfinished move takes options.";
        throw new ReshardError("wrong-state", `Move ${id} is ${move.state}`, hint);
      }
      if (wanted.publications && move.switchedAt) {
        const message = `Move ${id} has switched, and tables join publications only at the cutover`;
        throw new ReshardError("wrong-state", message, `Use ALTER PUBLICATION on ${move.to}.`);
      }
      if (move.inDoubt && !move.switchedAt && (wanted.publications || wanted.cutover === "manual")) {
        if (mayWait) return null;
        throw inDoubtError("change cutover or publications");
      }
      const changes = Object.entries(wanted).filter(([, value]) => value !== undefined);
      if (changes.length === 0) return move;
      for (const [kind, some] of Map.groupBy(changes, ([name]) => (isBrake(name) ? "brakes" : "options")))
        await addEvent(tx, id, kind, some.map(([name, value]) => `${name} = ${value ?? "off"}`).join(", "));
      const options = { ...move.options, ...Object.fromEntries(changes) };
      return only(
        await tx
          .update(moves)
          .set({ options, notBefore: fromNow(0) })
          .where(withId(moves, id))
          .returning(),
      );
    });
  }

  /** Repeats a transaction while it returns null, which it may do only while `mayWait`. */
  async #unlessInDoubt(change: (tx: Sql, mayWait: boolean) => Promise<MoveRow | null>): Promise<MoveRow> {
    for (const deadline = performance.now() + doubtWaitMs; ; await sleep(5)) {
      const row = await this.db.transaction((tx) => change(tx, performance.now() < deadline));
      if (row) return row;
    }
  }

  /** Ends the attempts that work on a node, as their sessions may lead to a server that it no longer is. */
  interruptOn(node: string, why: string): Promise<void> {
    return this.db.transaction(async (tx) => {
      const interrupted = await tx
        .update(moves)
        .set({ ...noLease, notBefore: fromNow(0), retries: 0 })
        .where(and(isNull(moves.finishedAt), or(eq(moves.from, node), eq(moves.to, node))))
        .returning({ id: moves.id });
      for (const { id } of interrupted) await addEvent(tx, id, "failover", why);
    });
  }

  addEvent(id: string, kind: string, message: string): Promise<void> {
    return addEvent(this.db.sql, id, kind, message);
  }

  /** Oldest first. */
  async events(id: string, { limit, offset }: Page): Promise<{ at: Date; kind: string; message: string }[]> {
    await this.get(id);
    return this.db.sql
      .select({ at: events.at, kind: events.kind, message: events.message })
      .from(events)
      .where(eq(events.move, id))
      .orderBy(events.id)
      .limit(limit)
      .offset(offset);
  }

  async ledger(id: string, { limit, offset }: Page): Promise<LedgerEntry[]> {
    await this.get(id);
    return readLedger(this.db.sql, id, limit, offset);
  }
}

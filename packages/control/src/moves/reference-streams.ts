import { randomUUID } from "node:crypto";
import type { Move, MoveOptions } from "@reshard/contract";
import { traitsOf } from "@reshard/shardmap";
import { and, eq, getTableColumns, isNull, sql } from "drizzle-orm";
import { Store } from "../database.ts";
import { keyspaces } from "../schema/fleet.ts";
import { moves } from "../schema/moves.ts";
import { placementsAt } from "../stores/maps.ts";
import { addEvent } from "./events.ts";
import { endedAs, held, type MoveRow, movesShards } from "./rows.ts";

/** Keeps a keyspace's reference tables current on one node. Workers run it like a move that never ends. */
export type Feed = MoveRow & { held: boolean };
type Route = Pick<Move, "keyspace" | "from" | "to">;

const options: MoveOptions = {
  cutover: "manual",
  maxPauseMs: 500,
  retainMs: null,
  maxRetainedWal: String(16 * 2 ** 30),
  maxSnapshotAgeMs: 600_000,
  connections: 1,
  acknowledge: [],
};

const same = (a: Route, b: Route) => a.keyspace === b.keyspace && a.to === b.to;

export class Feeds extends Store {
  /** Those that have not ended. */
  list(): Promise<Feed[]> {
    return this.db.sql
      .select({ ...getTableColumns(moves), held })
      .from(moves)
      .where(and(eq(moves.kind, "reference"), isNull(moves.finishedAt)))
      .orderBy(moves.keyspace, moves.to);
  }

  /** The keyspaces that have a stream too few or too many. */
  async outOfStep(): Promise<string[]> {
    const { missing, spare } = await this.#compare();
    return [...new Set([...missing, ...spare].map(({ keyspace }) => keyspace))];
  }

  /** Starts the keyspace's streams that are missing and ends the spare ones. Call it with the keyspace's lock. */
  async align(keyspace: string): Promise<void> {
    const { missing, spare } = await this.#compare(keyspace);
    for (const route of missing)
      await this.db.sql
        .insert(moves)
        .values({ ...route, id: randomUUID(), kind: "reference", shards: [], options });
    for (const { id } of spare) await this.end(id);
  }

  /** Asks a worker to take the stream off its nodes. One that never ran has put nothing there. */
  async end(id: string): Promise<void> {
    await this.db.transaction(async (tx) => {
      const [stream] = await tx
        .update(moves)
        .set({ goal: "cancel", state: "running", notBefore: null, retries: 0 })
        .where(and(eq(moves.id, id), isNull(moves.finishedAt)))
        .returning({ attempt: moves.attempt });
      if (stream?.attempt === 0) await tx.update(moves).set(endedAs("cancelled")).where(eq(moves.id, id));
    });
  }

  /** Ends the stream without a worker's cleanup, and deposes any that holds it. */
  abandon(id: string): Promise<void> {
    return this.db.transaction(async (tx) => {
      await tx.update(moves).set(endedAs("cancelled")).where(eq(moves.id, id));
      await addEvent(tx, id, "state", "abandoned");
    });
  }

  async #compare(keyspace?: string): Promise<{ missing: Route[]; spare: Feed[] }> {
    const concerns = (route: Route) => keyspace === undefined || route.keyspace === keyspace;
    const [wanted, streams] = [(await this.#wanted()).filter(concerns), (await this.list()).filter(concerns)];
    return {
      // A stream that is still ending has no successor until it has ended.
      missing: wanted.filter((route) => !streams.some((stream) => same(stream, route))),
      spare: streams.filter(
        (stream) =>
          stream.goal !== "cancel" &&
          !wanted.some((route) => same(stream, route) && route.from === stream.from),
      ),
    };
  }

  async #wanted(): Promise<Route[]> {
    const db = this.db.sql;
    // Moves first: one that ends between the two reads has put its shards in the map by then.
    const moving = await db
      .select({ keyspace: moves.keyspace, from: moves.from, to: moves.to })
      .from(moves)
      .where(and(movesShards, isNull(moves.finishedAt)));
    const routes: Route[] = [];
    for (const keyspace of await db.select().from(keyspaces)) {
      const [{ name }, { home, referenceTables }] = [keyspace, traitsOf(keyspace.layout)];
      if (!home || referenceTables.length === 0) continue;
      const owners = await db
        .selectDistinct({ node: sql<string>`node` })
        .from(placementsAt(db, keyspace).as("map"));
      const ends = moving.flatMap((move) => (move.keyspace === name ? [move.from, move.to] : []));
      for (const to of new Set([...owners.map(({ node }) => node), ...ends]))
        if (to !== home) routes.push({ keyspace: name, from: home, to });
    }
    return routes;
  }
}

import type { Baseline } from "@reshard/units";
import { and, eq, gte, isNull, ne, or, sql } from "drizzle-orm";
import { type Database, fromNow, only } from "../database.ts";
import { getKeyspace } from "../maps.ts";
import { keyspaces } from "../schema/keyspaces.ts";
import { moves } from "../schema/moves.ts";
import { stats } from "../schema/stats.ts";
import type { Measurement } from "./figures.ts";

export type * from "./figures.ts";

export interface StoredStats {
  measuredAt: Date;
  ageMs: number;
  measurement: Measurement;
  baselines: Baseline[];
}

const now = sql`clock_timestamp()`;

export class Stats {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async latest(keyspace: string): Promise<StoredStats | undefined> {
    const { measuredAt, measurement, baselines } = stats;
    const ageMs = sql<number>`(extract(epoch from ${now} - ${measuredAt}) * 1000)::float8`;
    const [row] = await this.#db.sql
      .select({ measuredAt, measurement, baselines, ageMs })
      .from(stats)
      .where(eq(stats.keyspace, keyspace));
    return row?.measurement ? (row as StoredStats) : undefined;
  }

  /** The latest measurement, if it is of the keyspace's current map and young enough. */
  async recent(keyspace: string, maxAgeMs: number): Promise<StoredStats | undefined> {
    const [{ version }, last] = await Promise.all([
      getKeyspace(this.#db.sql, keyspace),
      this.latest(keyspace),
    ]);
    return last?.measurement.version === version && last.ageMs <= maxAgeMs ? last : undefined;
  }

  async save(keyspace: string, measurement: Measurement, baselines: Baseline[]): Promise<StoredStats> {
    const set = { measurement, baselines, measuredAt: now };
    const { measuredAt } = only(
      await this.#db.sql
        .insert(stats)
        .values({ keyspace, ...set })
        .onConflictDoUpdate({ target: stats.keyspace, set })
        .returning({ measuredAt: stats.measuredAt }),
    );
    return { measuredAt: measuredAt as Date, ageMs: 0, measurement, baselines };
  }

  /** The keyspaces that are older than `ms`, and have not been measured within that time. */
  async outdated(ms: number): Promise<string[]> {
    const found = await this.#db.sql
      .select({ name: keyspaces.name })
      .from(keyspaces)
      .leftJoin(stats, eq(stats.keyspace, keyspaces.name))
      .where(sql`coalesce(${stats.measuredAt}, ${keyspaces.createdAt}) < ${fromNow(-ms)}`);
    return found.map(({ name }) => name);
  }

  /** The moves that may have read or written in bulk within the last `ms`. */
  disturbances(keyspace: string, ms: number) {
    const since = fromNow(-ms);
    const underWay = and(isNull(moves.finishedAt), ne(moves.phase, "retain"));
    return this.#db.sql
      .select({ from: moves.from, to: moves.to, shards: moves.shards })
      .from(moves)
      .where(
        and(
          eq(moves.kind, "shards"),
          eq(moves.keyspace, keyspace),
          or(underWay, gte(moves.switchedAt, since), gte(moves.finishedAt, since)),
        ),
      );
  }
}

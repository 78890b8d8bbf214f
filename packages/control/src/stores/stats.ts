import type { Baseline } from "@reshard/units";
import { and, eq, gte, isNull, ne, or, sql } from "drizzle-orm";
import { notification } from "../changes.ts";
import { fromNow, msUntil, now, only, Store } from "../database.ts";
import { keyspaces } from "../schema/fleet.ts";
import { moves } from "../schema/moves.ts";
import { type Measurement, type SurveySample, stats, survey } from "../schema/stats.ts";
import { getKeyspace } from "./maps.ts";

export interface StoredStats {
  measuredAt: Date;
  ageMs: number;
  measurement: Measurement;
  baselines: Baseline[];
}

export class Stats extends Store {
  async latest(keyspace: string): Promise<StoredStats | undefined> {
    const { measuredAt, measurement, baselines } = stats;
    const ageMs = sql<number>`(extract(epoch from ${now} - ${measuredAt}) * 1000)::float8`;
    const [row] = await this.db.sql
      .select({ measuredAt, measurement, baselines, ageMs })
      .from(stats)
      .where(eq(stats.keyspace, keyspace));
    return row?.measurement ? (row as StoredStats) : undefined;
  }

  /** The latest measurement, if it is of the keyspace's current map and young enough. */
  async recent(keyspace: string, maxAgeMs: number): Promise<StoredStats | undefined> {
    const [{ version }, last] = await Promise.all([
      getKeyspace(this.db.sql, keyspace),
      this.latest(keyspace),
    ]);
    return last?.measurement.version === version && last.ageMs <= maxAgeMs ? last : undefined;
  }

  async save(keyspace: string, measurement: Measurement, baselines: Baseline[]): Promise<StoredStats> {
    const set = { measurement, baselines, measuredAt: now };
    const { measuredAt } = only(
      await this.db.sql
        .insert(stats)
        .values({ keyspace, ...set })
        .onConflictDoUpdate({ target: stats.keyspace, set })
        .returning({ measuredAt: stats.measuredAt }),
    );
    return { measuredAt: measuredAt as Date, ageMs: 0, measurement, baselines };
  }

  /** The keyspaces that are older than `ms`, and have not been measured within that time. */
  async outdated(ms: number): Promise<string[]> {
    const rows = await this.db.sql
      .select({ name: keyspaces.name })
      .from(keyspaces)
      .leftJoin(stats, eq(stats.keyspace, keyspaces.name))
      .where(sql`coalesce(${stats.measuredAt}, ${keyspaces.createdAt}) < ${fromNow(-ms)}`);
    return rows.map(({ name }) => name);
  }

  /** The moves that may have read or written in bulk within the last `ms`. */
  disturbances(keyspace: string, ms: number) {
    const since = fromNow(-ms);
    const underWay = and(isNull(moves.finishedAt), ne(moves.phase, "retain"));
    return this.db.sql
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

const INTERVAL_MS = 5000;
const UNWANTED_AFTER_MS = 15 * 60_000;

const isWanted = sql`${survey.wantedAt} > ${fromNow(-UNWANTED_AFTER_MS)}`;

/** Carries the nodes' metrics from the runner that reads them to every orchestrator. They are read only while wanted. */
export class Surveys extends Store {
  /** The latest survey, unless nobody has wanted one for a while. Calling this starts them, or keeps them coming. */
  async want(): Promise<SurveySample[] | undefined> {
    const { figures } = only(
      await this.db.sql
        .insert(survey)
        .values({ wantedAt: now })
        .onConflictDoUpdate({
          target: survey.single,
          set: { wantedAt: now, figures: sql`case when ${isWanted} then ${survey.figures} end` },
        })
        .returning(),
    );
    if (figures) return figures;
    await this.db.sql.execute(sql`select ${notification("survey", "")}`);
  }

  /** When the next survey is due, in the form that the runner asks for. */
  pending(): Promise<{ subject: string; inMs: number }[]> {
    const inMs = msUntil(sql`${survey.surveyedAt} + ${INTERVAL_MS} * interval '1 ms'`);
    return this.db.sql.select({ subject: sql<string>`''`, inMs }).from(survey).where(isWanted);
  }

  async save(figures: SurveySample[]): Promise<void> {
    await this.db.sql.update(survey).set({ figures, surveyedAt: now });
  }
}

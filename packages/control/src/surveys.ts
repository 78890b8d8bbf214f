import { sql } from "drizzle-orm";
import { notification } from "./changes.ts";
import { type Database, fromNow, msUntil, only } from "./database.ts";
import { type Survey, survey } from "./schema/stats.ts";

const INTERVAL_MS = 5000;
const UNWANTED_AFTER_MS = 15 * 60_000;

const now = sql`clock_timestamp()`;
const isWanted = sql`${survey.wantedAt} > ${fromNow(-UNWANTED_AFTER_MS)}`;

/** Carries the nodes' metrics from the runner that reads them to every orchestrator. They are read only while wanted. */
export class Surveys {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** The latest survey, unless nobody has wanted one for a while. Calling this starts them, or keeps them coming. */
  async want(): Promise<(Survey & { at: Date }) | undefined> {
    const { figures, surveyedAt } = only(
      await this.#db.sql
        .insert(survey)
        .values({ wantedAt: now })
        .onConflictDoUpdate({
          target: survey.single,
          set: { wantedAt: now, figures: sql`case when ${isWanted} then ${survey.figures} end` },
        })
        .returning(),
    );
    if (figures && surveyedAt) return { ...figures, at: surveyedAt };
    await this.#db.sql.execute(sql`select ${notification("survey", "")}`);
  }

  /** When the next survey is due, in the form that the runner asks for. */
  pending(): Promise<{ subject: string; inMs: number }[]> {
    const inMs = msUntil(sql`${survey.surveyedAt} + ${INTERVAL_MS} * interval '1 ms'`);
    return this.#db.sql.select({ subject: sql<string>`''`, inMs }).from(survey).where(isWanted);
  }

  async save(figures: Survey): Promise<void> {
    await this.#db.sql.update(survey).set({ figures, surveyedAt: now });
  }
}

import { randomUUID } from "node:crypto";
import type { MoveError, Page, RunProgress, RunState } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap";
import { and, desc, eq, getTableColumns, isNull, lt, or, sql } from "drizzle-orm";
import { type Database, fromNow } from "../database.ts";
import { migrationRuns as runs } from "../schema/migrations.ts";
import { Creations } from "./creations.ts";

/** A run as its runner has it. */
export type TakenRun = typeof runs.$inferSelect & { runner: string };
type NewRun = Pick<TakenRun, "id" | "keyspace" | "files" | "options">;
type Run = Omit<TakenRun, "files" | "runner" | "leaseUntil">;

const leaseMs = 5000;
const { files: _files, runner: _runner, leaseUntil: _leaseUntil, ...shown } = getTableColumns(runs);
const unfinished = isNull(runs.finishedAt);
const leaderless = and(unfinished, or(isNull(runs.leaseUntil), lt(runs.leaseUntil, sql`clock_timestamp()`)));
const heldBy = ({ id, runner }: TakenRun) => and(eq(runs.id, id), eq(runs.runner, runner), unfinished);

/** Runs of SQL migrations: one at a time for a keyspace, and one runner at a time for a run. */
export class Migrations {
  readonly creations: Creations;
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
    this.creations = new Creations(db);
  }

  /** Asking for what is under way already gives that run. */
  async create(run: NewRun): Promise<Run> {
    const [made] = await this.#db.sql.insert(runs).values(run).onConflictDoNothing().returning(shown);
    if (made) return made;
    const [other] = await this.#db.sql
      .select()
      .from(runs)
      .where(or(eq(runs.id, run.id), and(eq(runs.keyspace, run.keyspace), unfinished)));
    if (!other) return this.create(run);
    const asked = ({ files, options }: NewRun) => JSON.stringify([files, options]);
    if (other.id === run.id || asked(other) === asked(run)) return this.get(other.id);
    throw new ReshardError(
      "keyspace-in-use",
      `Keyspace ${run.keyspace} is being migrated by run ${other.id}`,
      "Wait for it with `reshard migration watch`, or cancel it.",
    );
  }

  async get(id: string): Promise<Run> {
    const [run] = await this.#db.sql.select(shown).from(runs).where(eq(runs.id, id));
    if (run) return run;
    const hint = "List the runs with `reshard migration list`.";
    throw new ReshardError("unknown-migration", `There is no migration run ${id}`, hint);
  }

  /** Newest first. */
  list(page: Page & { keyspace?: string | undefined }): Promise<Run[]> {
    return this.#db.sql
      .select(shown)
      .from(runs)
      .where(page.keyspace ? eq(runs.keyspace, page.keyspace) : undefined)
      .orderBy(desc(runs.createdAt), runs.id)
      .limit(page.limit)
      .offset(page.offset);
  }

  async cancel(id: string): Promise<Run> {
    await this.#db.sql
      .update(runs)
      .set({ cancelRequested: true })
      .where(and(eq(runs.id, id), unfinished));
    return this.get(id);
  }

  /** The unfinished runs that have no live runner. */
  async waiting(): Promise<string[]> {
    return (await this.#db.sql.select({ id: runs.id }).from(runs).where(leaderless)).map(({ id }) => id);
  }

  async take(id: string): Promise<TakenRun | undefined> {
    const runner = randomUUID();
    const [run] = await this.#db.sql
      .update(runs)
      .set({ runner, state: "running", leaseUntil: fromNow(leaseMs) })
      .where(and(eq(runs.id, id), leaderless))
      .returning();
    return run && { ...run, runner };
  }

  /** Renews the lease, and says what the runner is to do. */
  async report(run: TakenRun, progress: RunProgress | null): Promise<"go on" | "cancel" | "deposed"> {
    const [now] = await this.#db.sql
      .update(runs)
      .set({ progress, leaseUntil: fromNow(leaseMs) })
      .where(heldBy(run))
      .returning({ cancel: runs.cancelRequested });
    return now ? (now.cancel ? "cancel" : "go on") : "deposed";
  }

  async finish(run: TakenRun, state: RunState, progress: RunProgress | null, error: MoveError | null) {
    await this.#db.sql
      .update(runs)
      .set({ state, progress, error, files: [], finishedAt: sql`clock_timestamp()` })
      .where(heldBy(run));
  }

  /** Lets another runner go on at once. */
  async release(run: TakenRun): Promise<void> {
    await this.#db.sql.update(runs).set({ runner: null, leaseUntil: null }).where(heldBy(run));
  }
}

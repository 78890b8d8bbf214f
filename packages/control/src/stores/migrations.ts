import type { MoveError, Page, RunProgress, RunState } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap";
import { and, desc, eq, getTableColumns, isNull, or } from "drizzle-orm";
import { found, now, Store } from "../database.ts";
import { creations, migrationRuns as runs } from "../schema/operations.ts";

type RunWithFiles = typeof runs.$inferSelect;
export type RunRequest = Pick<RunWithFiles, "keyspace" | "files" | "options">;
type Run = Omit<RunWithFiles, "files">;

const { files: _files, ...shown } = getTableColumns(runs);
const unfinished = isNull(runs.finishedAt);
const ifUnfinished = (id: string) => and(eq(runs.id, id), unfinished);

/** Runs of SQL migrations, one at a time for a keyspace. */
export class Migrations extends Store {
  readonly creations = new Creations(this.db);

  /** Asking for what is under way already gives that run. */
  async create(run: RunRequest & { id: string }): Promise<Run> {
    const [made] = await this.db.sql.insert(runs).values(run).onConflictDoNothing().returning(shown);
    if (made) return made;
    const [other] = await this.db.sql
      .select()
      .from(runs)
      .where(or(eq(runs.id, run.id), and(eq(runs.keyspace, run.keyspace), unfinished)));
    if (!other) return this.create(run);
    const asked = ({ files, options }: RunRequest) => JSON.stringify([files, options]);
    if (other.id === run.id || asked(other) === asked(run)) return this.get(other.id);
    throw new ReshardError(
      "keyspace-in-use",
      `Keyspace ${run.keyspace} is being migrated by run ${other.id}`,
      "Wait for it with `reshard migration watch`, or cancel it.",
    );
  }

  async get(id: string): Promise<Run> {
    const rows = await this.db.sql.select(shown).from(runs).where(eq(runs.id, id));
    return found(rows, "unknown-migration", `There is no migration run ${id}`);
  }

  /** Newest first. */
  list(page: Page & { keyspace?: string | undefined }): Promise<Run[]> {
    return this.db.sql
      .select(shown)
      .from(runs)
      .where(page.keyspace ? eq(runs.keyspace, page.keyspace) : undefined)
      .orderBy(desc(runs.createdAt), runs.id)
      .limit(page.limit)
      .offset(page.offset);
  }

  async cancel(id: string): Promise<Run> {
    await this.db.sql.update(runs).set({ cancelRequested: true }).where(ifUnfinished(id));
    return this.get(id);
  }

  async unfinished(): Promise<string[]> {
    return (await this.db.sql.select({ id: runs.id }).from(runs).where(unfinished)).map(({ id }) => id);
  }

  /** Marks the run as running, unless it has finished. */
  async begin(id: string): Promise<RunWithFiles | undefined> {
    const [run] = await this.db.sql
      .update(runs)
      .set({ state: "running" })
      .where(ifUnfinished(id))
      .returning();
    return run;
  }

  /** Stores the progress, and says whether the run is still wanted: neither finished nor cancelled. */
  async report(id: string, progress: RunProgress | null): Promise<boolean> {
    const [run] = await this.db.sql
      .update(runs)
      .set({ progress })
      .where(ifUnfinished(id))
      .returning({ cancelRequested: runs.cancelRequested });
    return run?.cancelRequested === false;
  }

  async finish(id: string, state: RunState, progress: RunProgress | null, error: MoveError | null) {
    await this.db.sql
      .update(runs)
      .set({ state, progress, error, files: [], finishedAt: now })
      .where(ifUnfinished(id));
  }
}

/** On the nodes, a keyspace that was half made looks like one that was used and then removed. This tells them apart. */
class Creations extends Store {
  async begin(keyspace: string): Promise<void> {
    await this.db.sql.insert(creations).values({ keyspace }).onConflictDoNothing();
  }

  async isBegun(keyspace: string): Promise<boolean> {
    return (await this.db.sql.$count(creations, eq(creations.keyspace, keyspace))) > 0;
  }

  async end(keyspace: string): Promise<void> {
    await this.db.sql.delete(creations).where(eq(creations.keyspace, keyspace));
  }
}

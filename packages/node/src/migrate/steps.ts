import type { Migration, NodeAddress, Standalone, Statement } from "@reshard/postgres";
import {
  type Entry,
  entryOf,
  look,
  mend,
  type Queryable,
  readRecord,
  standingOf,
  transaction,
  writeRecord,
} from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import {
  findLosingIdentity,
  findNamedIn,
  identityComplaint,
  widenPublished,
  withAfterDdl,
} from "./replica-identity.ts";
import { isPassing, stateOf } from "./retry.ts";
import { becomeOwner, becomeReshard, execute, findOwner, type Surroundings } from "./session.ts";

/** Where migrations run: a shard's schema, or a node's shared tables. Its methods get reshard's own session. */
export interface Place {
  keyspace: string;
  name: string;
  node: NodeAddress;
  schemas(client: Queryable): Promise<string[]>;
  /** Starts each transaction. */
  enter(client: Queryable, role: string): Promise<void>;
  /** Surrounds a transaction's statements with the layout's checks. `run` gives each statement to `each`.
   * `isLast` says that the file has no later transaction. */
  watch(
    client: Queryable,
    migration: Migration,
    run: (each?: Interceptor) => Promise<void>,
    isLast: boolean,
  ): Promise<void>;
  /** Told the SQLSTATE of a failed transaction. True if another try could do better. */
  reconsider?(state: string | undefined): boolean;
}

export type Interceptor = (statement: Statement, execute: () => Promise<void>) => Promise<void>;

export interface StepOptions {
  role?: string | undefined;
  lockTimeoutMs: number;
  /** Records the migrations without running them. */
  markApplied?: boolean;
  /** Takes a file that was edited for the one that was applied. */
  acceptChanged?: boolean;
}

interface Work {
  client: Queryable;
  place: Place;
  migration: Migration;
  around: Surroundings;
  /** Runs `change` in a transaction that also records its result. */
  commit(change: () => Promise<Entry | undefined>): Promise<void>;
}

/** Runs what the place's record lacks of a migration. The session must have the place's turn. */
export async function advance(client: Queryable, place: Place, migration: Migration, options: StepOptions) {
  const { lockTimeoutMs } = options;
  await becomeReshard(client, lockTimeoutMs);
  const schemas = await place.schemas(client);
  const role = options.role ?? (await findOwner(client, schemas));
  const record = await readRecord(client, schemas);
  const entry = record.find(({ name }) => name === migration.name);
  const standing = standingOf(migration, entry);
  if (standing === "applied") return;
  if (standing === "changed" && !options.acceptChanged) {
    const hint = "Restore the file, and put the change in a new one.";
    throw new ReshardError("migration-changed", "the file is not the one that was applied.", hint);
  }

  const commit: Work["commit"] = async (change) => {
    await becomeReshard(client, lockTimeoutMs);
    await transaction(client, async () => {
      await place.enter(client, role);
      const result = await change();
      const others = record.filter((other) => other !== entry);
      await writeRecord(client, await place.schemas(client), role, [...others, ...(result ? [result] : [])]);
    });
  };
  const { length } = migration.steps;
  const done = options.markApplied ? length : entry ? (entry.steps ?? length) : 0;
  if (done >= length) return commit(async () => entryOf(migration, length));

  const around = { role, lockTimeoutMs, schema: schemas.length === 1 ? schemas[0] : undefined };
  const work = { client, place, migration, around, commit };
  for (const [index, [first]] of migration.steps.entries()) {
    if (index < done) continue;
    if (!first?.standalone) await runTogether(work, index);
    else await runAlone(work, index, first, first.standalone, index === done ? entry?.found : undefined);
  }
}

/** `complaints` are the errors of earlier tries that name a table without a replica identity. */
async function runTogether(work: Work, index: number, complaints: string[] = []): Promise<void> {
  const { client, place, migration, around } = work;
  const run = async (each: Interceptor = (_, next) => next()) => {
    const executeOne = await withAfterDdl(client, around);
    await becomeOwner(client, around, migration.steps.slice(0, index).flat());
    for (const statement of migration.steps[index] ?? []) await each(statement, () => executeOne(statement));
    // Deferred triggers would otherwise run at COMMIT, with reshard's role.
    await client.query("set constraints all immediate");
    await becomeReshard(client, around.lockTimeoutMs);
  };
  await work
    .commit(async () => {
      for (const complaint of complaints)
        await widenPublished(client, await findNamedIn(client, await place.schemas(client), complaint));
      await place.watch(
        client,
        migration,
        run,
        !migration.steps.slice(index + 1).some(([first]) => !first?.standalone),
      );
      return entryOf(migration, index + 1);
    })
    .catch((error) => {
      const complaint = identityComplaint(error);
      if (complaint && !complaints.includes(complaint))
        return runTogether(work, index, [...complaints, complaint]);
      return place.reconsider?.(stateOf(error))
        ? runTogether(work, index, complaints)
        : Promise.reject(error);
    });
}

/** The statement cannot commit with its record. So the record first says what it found, and a later try looks again. */
async function runAlone(
  { client, place, migration, around: usual, commit }: Work,
  index: number,
  statement: Statement,
  kind: Standalone,
  foundEarlier: string[] | undefined,
): Promise<void> {
  const schemas = await place.schemas(client);
  // CONCURRENTLY waits for older transactions and blocks no writer meanwhile. A timeout would only waste its work.
  const around = { ...usual, lockTimeoutMs: kind.kind === "upkeep" ? usual.lockTimeoutMs : 0 };
  const enter = () => becomeOwner(client, around, migration.steps.slice(0, index).flat());
  await enter();
  const found = foundEarlier ?? (await look(client, kind, schemas));
  const losing = await findLosingIdentity(client, kind);
  await commit(() => widenPublished(client, losing).then(() => entryOf(migration, index, found)));
  await enter();
  try {
    if (!(await mend(client, kind, schemas, found))) await execute(client, statement, around);
  } catch (error) {
    if (isPassing(error)) throw error;
    // An invalid unique index would go on refusing the application's writes.
    await mend(client, kind, schemas, found);
    await commit(async () => (index > 0 ? entryOf(migration, index) : undefined));
    throw error;
  }
  await commit(async () => entryOf(migration, index + 1));
}

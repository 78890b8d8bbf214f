import {
  type Entry,
  entryOf,
  type Migration,
  type NodeAddress,
  type Queryable,
  readRecord,
  readState,
  recoverStatement,
  type Standalone,
  type Statement,
  statusOf,
  transaction,
  writeRecord,
} from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import {
  findLosingIdentity,
  findNamedIn,
  replicaIdentityError,
  widenPublished,
  withAfterDdl,
} from "./replica-identity.ts";
import {
  becomeOwner,
  becomeReshard,
  execute,
  findOwner,
  isRetryable,
  type SessionSettings,
  stateOf,
} from "./session.ts";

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
  settings: SessionSettings;
  /** Runs `change` in a transaction that also records its result. */
  commit(change: () => Promise<Entry | undefined>): Promise<void>;
}

/** Runs what the place's record lacks of a migration. The session must hold the place's lock. */
export async function advance(client: Queryable, place: Place, migration: Migration, options: StepOptions) {
  const { lockTimeoutMs } = options;
  await becomeReshard(client, lockTimeoutMs);
  const schemas = await place.schemas(client);
  const role = options.role ?? (await findOwner(client, schemas));
  const record = await readRecord(client, schemas);
  const entry = record.find(({ name }) => name === migration.name);
  const status = statusOf(migration, entry);
  if (status === "applied") return;
  if (status === "changed" && !options.acceptChanged) {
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

  const settings = { role, lockTimeoutMs, schema: schemas.length === 1 ? schemas[0] : undefined };
  const work = { client, place, migration, settings, commit };
  for (const [index, [first]] of migration.steps.entries()) {
    if (index < done) continue;
    if (!first?.standalone) await runTogether(work, index);
    else await runAlone(work, index, first, first.standalone, index === done ? entry?.found : undefined);
  }
}

/** `identityErrors` are the errors of earlier tries that name a table without a replica identity. */
async function runTogether(work: Work, index: number, identityErrors: string[] = []): Promise<void> {
  const { client, place, migration, settings } = work;
  const run = async (each: Interceptor = (_, next) => next()) => {
    const executeOne = await withAfterDdl(client, settings);
    await becomeOwner(client, settings, migration.steps.slice(0, index).flat());
    for (const statement of migration.steps[index] ?? []) await each(statement, () => executeOne(statement));
    // Deferred triggers would otherwise run at COMMIT, with reshard's role.
    await client.query("set constraints all immediate");
    await becomeReshard(client, settings.lockTimeoutMs);
  };
  await work
    .commit(async () => {
      for (const message of identityErrors)
        await widenPublished(client, await findNamedIn(client, await place.schemas(client), message));
      await place.watch(
        client,
        migration,
        run,
        !migration.steps.slice(index + 1).some(([first]) => !first?.standalone),
      );
      return entryOf(migration, index + 1);
    })
    .catch((error) => {
      const message = replicaIdentityError(error);
      if (message && !identityErrors.includes(message))
        return runTogether(work, index, [...identityErrors, message]);
      return place.reconsider?.(stateOf(error))
        ? runTogether(work, index, identityErrors)
        : Promise.reject(error);
    });
}

/** The statement cannot commit with its record. So the record first says what it found, and a later try compares with that. */
async function runAlone(
  { client, place, migration, settings: usual, commit }: Work,
  index: number,
  statement: Statement,
  kind: Standalone,
  foundEarlier: string[] | undefined,
): Promise<void> {
  const schemas = await place.schemas(client);
  // CONCURRENTLY waits for older transactions and blocks no writer meanwhile. A timeout would only waste its work.
  const settings = { ...usual, lockTimeoutMs: kind.kind === "upkeep" ? usual.lockTimeoutMs : 0 };
  const enter = () => becomeOwner(client, settings, migration.steps.slice(0, index).flat());
  await enter();
  const found = foundEarlier ?? (await readState(client, kind, schemas));
  const losing = await findLosingIdentity(client, kind);
  await commit(() => widenPublished(client, losing).then(() => entryOf(migration, index, found)));
  await enter();
  try {
    if (!(await recoverStatement(client, kind, schemas, found))) await execute(client, statement, settings);
  } catch (error) {
    if (isRetryable(error)) throw error;
    // An invalid unique index would go on refusing the application's writes.
    await recoverStatement(client, kind, schemas, found);
    await commit(async () => (index > 0 ? entryOf(migration, index) : undefined));
    throw error;
  }
  await commit(async () => entryOf(migration, index + 1));
}

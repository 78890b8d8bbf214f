import { setTimeout as sleep } from "node:timers/promises";
import { referenceTables, type Sharding, stopWritersSql } from "@reshard/layouts";
import type { Client } from "@reshard/node";
import { emitMarker, hasConfirmed } from "@reshard/node";
import { evictAutovacuum, literal, type NodeAddress, sqlState, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

export interface End {
  node: NodeAddress;
  client: Client;
  sharding: Sharding;
}

export interface Handover {
  home: End;
  heir: End;
  /** The feed's slot and publication. Undefined if there are no reference tables. */
  stream: string | undefined;
  maxPauseMs: number;
  ignoreStandbys?: string[] | undefined;
}

/** A try that ran out of time. Its message says what it was waiting for. */
export class Overrun extends Error {}

/** Well below deadlock_timeout, so that a writer of two tables is never the one that fails. */
const LOCK_WITHIN_MS = 100;
const KEEP_TRYING_MS = 20_000;
const OUT_OF_TIME = ["57014", "55P03", "40P01", "25P03"];

/**
 * Runs `use` while nobody writes the home's reference tables and the heir has all their rows, and returns how
 * long that lasted. Only if `use` gives a statement is anything committed. The transaction that holds the
 * locks is idle meanwhile, so the server itself ends it at the budget, whatever becomes of this process.
 */
export async function whilePaused(
  { home, heir, stream, maxPauseMs }: Handover,
  use: (deadline: number) => Promise<string | undefined>,
  moreLocksSql = "",
): Promise<number> {
  const tables = referenceTables(home.sharding);
  for (const { client, sharding } of [home, heir]) {
    await evictAutovacuum(
      client,
      referenceTables(sharding).map(({ oid }) => oid),
    );
  }
  const lockMs = Math.ceil(Math.min(LOCK_WITHIN_MS, maxPauseMs / 4));
  const overrun = (what: string) => (error: unknown) => {
    throw OUT_OF_TIME.includes(sqlState(error) ?? "") ? new Overrun(what) : error;
  };
  const catchUp = async (deadline: number) => {
    if (stream && !(await awaitStream(home.client, stream, deadline)))
      throw new Overrun(`the reference tables to reach ${heir.node.name}`);
  };
  await catchUp(performance.now() + 2000);
  return withClient(home.node, async (locker) => {
    const started = performance.now();
    // Whoever asks how a handover went waits for the member row, and so for a COMMIT that is on its way.
    await locker
      .query(`begin; set local idle_in_transaction_session_timeout = ${maxPauseMs - lockMs};
        set local statement_timeout = ${lockMs}; ${stopWritersSql(tables)} ${moreLocksSql}
        select from reshard.members where keyspace = ${literal(home.sharding.keyspace.name)} for update`)
      .catch(
        overrun(
          `a transaction that writes a reference table, or draws from its sequence, on ${home.node.name}`,
        ),
      );
    const deadline = started + maxPauseMs - lockMs;
    await catchUp(deadline);
    const last = await use(deadline);
    if (performance.now() > deadline) throw new Overrun("the nodes to answer");
    // It fails if the server has ended the pause, so that nothing done after that counts.
    await locker.query(last ? `${last} commit` : "rollback").catch(overrun("the nodes to answer"));
    return performance.now() - started;
  });
}

/** A feed acknowledges only what is durable on its node. */
async function awaitStream(home: Client, slot: string, deadline: number): Promise<boolean> {
  const marker = await emitMarker(home);
  while (!(await hasConfirmed(home, slot, marker))) {
    if (performance.now() > deadline) return false;
    await sleep(2);
  }
  return true;
}

/** Writers get most of the time between tries. */
export async function keepTrying<T>({ maxPauseMs }: Handover, attempt: () => Promise<T>): Promise<T> {
  const giveUpAt = performance.now() + KEEP_TRYING_MS;
  for (;;) {
    const started = performance.now();
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Overrun)) throw error;
      if (performance.now() > giveUpAt) {
        throw new ReshardError(
          "home-busy",
          `No pause of ${maxPauseMs} ms was long enough to change the home. The last waited for ${error.message}`,
          "The home is as it was. Remove the cause or allow a longer pause, and ask again.",
        );
      }
    }
    await sleep(3 * Math.min(performance.now() - started, maxPauseMs));
  }
}

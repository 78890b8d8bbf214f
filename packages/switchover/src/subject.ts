/** What differs between one switchover and another. The numbers are those of the steps in `switchover.ts`. */
import type { Lsn } from "@reshard/postgres";
import { type Contention, type Endpoint, within } from "@reshard/replication";
import type pg from "pg";

/** What changes its owner: the shards of a move, or the home of a keyspace. */
export interface Subject {
  /** The node that takes the writes now. Its supervisor has the pause budget, and is told what a try waits for. */
  source: Endpoint;
  /** Which transactions are in the way of a try, and how long the first try may wait for them. */
  contention: Contention;
  participants: Participant[];
  /** 1. Runs before each try, after the participants have prepared. */
  prepare(): Promise<unknown>;
  /** 1. Times the work of the pause without pausing: the checks, and all from the commit on. */
  rehearse?(): Promise<{ checkMs: number; commitMs: number }>;
  /** 2. The sessions for one try. The subject closes them. */
  connect(): Promise<Sessions>;
  /** 3. The transaction's first statements, which must include `timeoutsSql`. */
  beginSql(timeoutsSql: string): string;
  /** 5. Takes locks that wait for the writers under way, and keep new ones out until the transaction ends. */
  blockWriters(main: pg.Client, lockTimeoutMs: number): Promise<unknown>;
  /** 6. Waits until the target durably has all up to `marker`. Past the deadline it may give up and return false. */
  reach(marker: Lsn, deadline: number): Promise<boolean>;
  /** 8. Starts a timer that cuts the sessions if a node goes silent, so that recovery can go on with new ones. */
  startCommitting(): Disposable;
  /** 8. Records the new owner on the source and commits, in one message. */
  commit(main: pg.Client, marker: Lsn): Promise<void>;
  /** 9. Lets writers in on the target. It must not depend on the control database. */
  enableWrites(): Promise<void>;
  /** 9. Waits until that is on disk, if `enableWrites` did not. */
  flush?(marker: Lsn): Promise<void>;
}

/**
 * Something that has a say in a switchover, or work to do in it. Up to `lastCheck`, a hook gives the try up by
 * throwing `NotNow`. The participants' hooks run one after another in their order, unless said otherwise.
 */
export interface Participant {
  /** 1. Waits until a try is worth making. If it had to wait it gives the try up, as other findings are stale by then. */
  prepare?(): Promise<void>;
  /** 1. Runs before each rehearsal. */
  rehearse?(): Promise<void>;
  /** 2. Runs once the doubt is on record. Recovery must be able to undo what it changes. */
  beforeTry?(): Promise<void>;
  /** 3. Begins a transaction of its own, at the same time as the main one. */
  begin?(timeoutsSql: string): Promise<void>;
  /** 3. Checks what can be checked before any writer waits. */
  afterBegin?(sessions: Sessions): Promise<void>;
  /** 4. Runs when the budget has begun to count. */
  beforeBlock?(pause: Pause): Promise<void>;
  /** 6. Runs while the marker travels, at the same time as the others. At the deadline nobody waits for it any more. */
  whileBlocked?(pause: Pause, applied: Promise<Lsn>): Promise<void>;
  /** 7. Runs when the target has every write. Unlike `whileBlocked`, it is always waited for. */
  lastCheck?(pause: Pause): Promise<void>;
  /** Runs when a try is given up, after the main transaction has been rolled back. */
  rollBack?(): Promise<void>;
  /** 8. Runs between the commit point and the enabling of writes, at the same time as the others. */
  afterCommit?(sessions: Sessions): Promise<void>;
  /** 10. Runs in reverse order once a try's outcome is known, and published if it committed. Not after an error. */
  afterTry?(): Promise<void>;
}

/** The move or the change of home for which the switchover runs, and which keeps its record in the control database. */
export interface Operation {
  /** Runs a try, which says whether it committed. If the try throws, the operation must see to it that `recover` runs. */
  guardTry(tryOnce: () => Promise<boolean>): Promise<boolean>;
  markInDoubt(): Promise<void>;
  /** The try has surely not committed. */
  clearDoubt(): Promise<void>;
  publish(pauseMs: number): Promise<void>;
}

export interface Sessions {
  /** On the source: runs the one transaction whose COMMIT is the commit point. */
  main: pg.Client;
  /** On the source: ends that transaction at the budget. */
  timekeeper: pg.Client;
  /** On the source, outside any transaction: emits the marker. */
  side: pg.Client;
  /** On the target. */
  target: pg.Client;
}

export interface Pause extends Sessions {
  /** By `performance.now()`, when the try is given up unless it has come to the commit. */
  deadline: number;
}

/** Gives up a try before its commit point. The source stays the owner, and another try follows. */
export class NotNow extends Error {}

/** Stops waiting for `work` at the deadline, and gives the try up. */
export function beforeDeadline<T>(deadline: number, work: Promise<T>): Promise<T> {
  return within(deadline - performance.now(), work, () => new NotNow());
}

/** How many milliseconds the work takes. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Ends a switchover that is in doubt, because the process that ran it failed, or lost a connection, during a try. */
import { awaitStandbysUntil } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";

/** A node as recovery needs it. */
export interface NodeSessions {
  name: string;
  use<T>(work: (client: Queryable) => Promise<T>): Promise<T>;
}

/** The subject of a switchover in doubt. `Result` is what the operation needs to publish the new owner. */
export interface InDoubt<Result> {
  source: NodeSessions;
  ignoreStandbys: string[] | undefined;
  /** How long the source's standbys get to receive the commit. Nobody can write meanwhile. */
  standbyTimeoutMs: number;
  /**
   * Asks the nodes whether the switchover has committed, and returns null if not. It must first end or wait for the
   * try's transaction on the source, as a plain read would miss a COMMIT that is still on its way.
   */
  findCommit(): Promise<Commit<Result> | null>;
}

interface Commit<Result> {
  /** The target takes writes already. */
  isEnabled: boolean;
  /** May be repeated. */
  enableWrites(): Promise<Result>;
}

/** The operation's record in the control database. A caller that only wants writes to go on has none. */
interface DoubtRecord<Result> {
  publish?(result: Result): Promise<void>;
  clearDoubt?(): Promise<void>;
}

/**
 * The nodes decide: a switchover that has committed on the source is finished, and any other has not happened.
 * Says whether it had committed. It may be cut short at any point and run again.
 */
export async function recover<Result>(
  subject: InDoubt<Result>,
  record: DoubtRecord<Result> = {},
): Promise<boolean> {
  const commit = await subject.findCommit();
  if (commit) {
    // A standby of the source that lacks the commit would be a second owner once promoted.
    if (!commit.isEnabled)
      await subject.source.use((client) =>
        awaitStandbysUntil(client, subject.ignoreStandbys, performance.now() + subject.standbyTimeoutMs),
      );
    const result = await commit.enableWrites();
    await record.publish?.(result);
  }
  await record.clearDoubt?.();
  return commit !== null;
}

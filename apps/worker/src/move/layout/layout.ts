import type { LedgerEntry } from "@reshard/contract";
import type { Fingerprinted, Queryable } from "@reshard/postgres";
import type { NodeLink, SourceTables } from "@reshard/replication";
import type { Attempt } from "../runtime/attempt.ts";
import type { MoveStream } from "../runtime/stream.ts";

export type Undo = (attempt: Attempt, node: NodeLink, entry: LedgerEntry) => Promise<void>;

/** The few answers in which the layouts differ. Copy, stream, verify and cutover are the same for all. */
export interface Layout {
  /** The tables and their schemas serve the application on both nodes, and outlast the move there. */
  sharesTables: boolean;
  /** Records the move on both nodes, so that the source's writers take the gate and the target can receive. */
  enlist(stream: MoveStream): Promise<void>;
  /** Reads the source's tables, and refuses what cannot move. */
  survey(stream: MoveStream): Promise<Survey>;
  /** How to undo the ledger entries that only this layout makes, or that mean something of their own here. */
  undo: Partial<Record<LedgerEntry["kind"], Undo>>;
}

/** The source's tables, and what the layout does with them. */
export interface Survey extends SourceTables {
  /** Does all that the cutover needs and that needs no pause. */
  readyCutover(): Promise<Retirement>;
}

/** How the source lets go of the shards. */
export interface Retirement {
  /** A condition on pg_locks for transactions, beyond the writers, that should end before a try. */
  obstacles: string;
  /** One for those that no lock keeps out: they are making something, or dumping the schemas. A try fails if it meets any. */
  creators: string;
  /** Runs in the cutover's transaction, before the pause. */
  sql: string;
  /** The source's schemas as that transaction then knows them. */
  subject: Fingerprinted;
  /** The schemas whose materialized views the move has made on the target. */
  viewSchemas: string[];
  /** Refuses or restarts if something outside the fingerprint has changed. */
  confirm(): Promise<void>;
  /** Runs just before each try, and returns what is to run after it. */
  beforeTry(): Promise<() => Promise<void>>;
  /** Asked in the cutover's transaction after `sql`: whether all that `beforeTry` gave the target is still so. */
  isUnchanged(source: Queryable): Promise<boolean>;
}

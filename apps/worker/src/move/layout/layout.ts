import type { LedgerEntry } from "@reshard/contract";
import type { Extension, Fingerprinted, Queryable, SchemaObject, Table } from "@reshard/postgres";
import type { Attempt } from "../runtime/attempt.ts";
import type { NodeLink } from "../runtime/node-link.ts";
import type { Stream } from "../runtime/stream.ts";
import type { MovingTable } from "../table.ts";

export type Undo = (attempt: Attempt, node: NodeLink, entry: LedgerEntry) => Promise<void>;

/** The few answers in which the layouts differ. Copy, stream, verify and cutover are the same for all. */
export interface Layout {
  /** The tables and their schemas serve the application on both nodes, and outlast the move there. */
  sharesTables: boolean;
  /** Records the move on both nodes, so that the source's writers take the gate and the target can receive. */
  enlist(stream: Stream): Promise<void>;
  /** Reads the source's tables, and refuses what cannot move. */
  survey(stream: Stream): Promise<Survey>;
  /** The statements that go before and after DDL on the target's copy, in its transaction. */
  aroundDdl?(stream: Stream): [before: string, after: string];
  /** How to undo the ledger entries that only this layout makes, or that mean something of their own here. */
  undo: Partial<Record<LedgerEntry["kind"], Undo>>;
}

/** The source's tables as they were when read, and what the layout does with them. */
export interface Survey {
  subject: Fingerprinted;
  /** Those whose rows travel, with the partitioned tables above them. */
  allTables: Table[];
  tables: MovingTable[];
  /** Every table is fenced and published. */
  isArmed: boolean;
  arm(): Promise<void>;
  /** Null if the target has tables of its own. */
  builder: Builder | null;
  /** Called once the target's rows are all of one snapshot, and only the stream is left to follow. */
  copied?(): Promise<void>;
  /** Mends the fence of the target's copy. If it is open, `first` runs before that. */
  fenceTarget(first: () => Promise<void>): Promise<void>;
  /** Does all that the cutover needs and that needs no pause. */
  readyCutover(): Promise<Retirement>;
}

/** How a layout has the target's tables made from the source's definition. */
export interface Builder {
  extensions: Extension[];
  /** The object as the target is to have it. */
  adapt(object: SchemaObject): SchemaObject;
  /** What is made in one transaction with the object. */
  fenceSql(object: SchemaObject): string;
  /** Runs once the target has all that comes before the rows. */
  defined?(): Promise<void>;
  /** Refuses if dropping a part of the copy could take along something that is not the move's. */
  confirmDisposable(): Promise<void>;
  /** Drops all that was built. Can be run again. */
  clear(): Promise<void>;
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

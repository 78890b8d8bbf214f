import type { MoveOptions, Progress } from "@reshard/contract";

/** What the operator allows. Sizes are bytes, and a limit that is null or absent is off. */
export type Limits = Omit<MoveOptions, "cutover" | "retainMs" | "acknowledge" | "publications">;

export interface TableProgress {
  table: string;
  rows: number;
  bytes: number;
  totalBytes: number;
  chunksLeft: number;
}

export type Throttle = NonNullable<Progress["throttled"]>;

/** Where the work says how far it is and what it waits for. The applier calls it, so nothing here may be slow. */
export interface ProgressSink {
  /** By table id. Undefined until the copy has been planned. */
  tables: Map<string, TableProgress> | undefined;
  /** While changes are applied: how far the target is behind the source's WAL, and the LSN that it has reached. */
  stream: { lagBytes: number; lsn: number } | undefined;
  throttled: Throttle | null;
  addCopied(table: string, rows: number, bytes: number): void;
  /** One of the table's chunks has been cut in two. */
  addChunk(table: string): void;
  addApplied(changes: number): void;
  /** Says what `who` is waiting for, or with null that it no longer is. */
  waitFor(who: string, what: string | null): void;
}

/** What replication makes on a node, and so has to be removed from it in the end. */
type Resource = "attempt" | "origin" | "publication" | "slot" | "extension";

/** One attempt at an operation, as its connections see it. All links and streams of the attempt share it. */
export interface Supervisor {
  /** The operation's UUID. The names of its sessions, slots and replication origins follow from it. */
  readonly id: string;
  /** The attempt's number. A node refuses changes from an attempt once it has seen a higher number. */
  readonly number: number;
  /** Fires when the attempt ends, which closes all its connections. */
  readonly signal: AbortSignal;
  /** Read at each use, as the operator can change them while the attempt runs. */
  readonly limits: Limits;
  readonly progress: ProgressSink;
  /** Durably notes what is about to be made on a node, so that cleanup finds it after a crash. */
  record(node: string, names: Partial<Record<Resource, string | string[]>>): Promise<void>;
  /** The node as it is registered now. */
  nodeOf(name: string): Promise<{ identity: string | null; timeline: number; capacity: string | null }>;
  /** Ends the attempt, but lets `shielded` work finish first. */
  interrupt(reason: unknown): void;
  shielded<T>(work: () => Promise<T>): Promise<T>;
}

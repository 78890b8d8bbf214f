import type { LedgerEntry } from "@reshard/contract";
import type { NodeLink, SourceTables } from "@reshard/replication";
import type { Retirement } from "@reshard/switchover";
import type { Attempt } from "../attempt.ts";
import type { MoveStream } from "../stream.ts";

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

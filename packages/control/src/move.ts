import type { Finding } from "@reshard/shardmap";
import { z } from "zod";

export const stateSchema = z.enum([
  "queued",
  "running",
  "paused",
  "ready",
  "switched",
  "done",
  "rolled-back",
  "cancelled",
  "failed",
]);
export type State = z.infer<typeof stateSchema>;

export const finishedStates = ["done", "rolled-back", "cancelled"] as const;
export type FinishedState = (typeof finishedStates)[number];
export const isFinished = (state: State): boolean => finishedStates.some((finished) => finished === state);

export type Phase =
  "check" | "prepare" | "copy" | "index" | "catch-up" | "verify" | "cutover" | "retain" | "cleanup";

/** What the operator wants. */
export type Goal = "move" | "cancel" | "rollback" | "cleanup";
export type Direction = "forward" | "backward";

export interface MoveShard {
  id: number;
  /** The epoch when the move was made. Its cutover makes epoch + 1, its rollback epoch + 2. */
  epoch: number;
}

export interface MoveOptions {
  cutover: "auto" | "manual";
  maxPauseMs: number;
  /** null keeps the old copy until the operator asks for cleanup. */
  retainMs: number | null;
  /** Bytes. */
  maxRetainedWal: string;
  maxSnapshotAgeMs: number;
  connections: number;
  /** Codes of the findings that the operator accepts. */
  acknowledge: string[];
}

export interface Move {
  id: string;
  /** `reference`: no move of shards, but the lasting stream of a keyspace's reference tables from their home. */
  kind: "shards" | "reference";
  keyspace: string;
  from: string;
  to: string;
  shards: MoveShard[];
  options: MoveOptions;
  state: State;
  phase: Phase;
  attempt: number;
  goal: Goal;
  pauseRequested: boolean;
  /** The operator asked for cutover while the move was `ready`. */
  approved: boolean;
  /** The copy needed repair, so the forward cutover needs approval. */
  repaired: boolean;
  /** A cutover try may be committing. */
  inDoubt: boolean;
  createdAt: Date;
  switchedAt: Date | null;
  rolledBackAt: Date | null;
  verification: Verification | null;
  error: MoveError | null;
}

export interface Progress {
  tables: { table: string; rows: string; bytes: string; totalBytes: string; done: boolean }[];
  rows: string;
  bytes: string;
  totalBytes: string;
  bytesPerSecond: number;
  changesApplied: string;
  lagBytes: string | null;
  secondsLeft: number | null;
  waitingFor: string | null;
}

export interface Verification {
  /** The last comparison agreed. */
  ok: boolean;
  tables: number;
  rows: string;
  lsn: string | null;
  at: string;
  repaired: boolean;
  /** All that were ever found, kept after repair. */
  mismatches: { table: string; rows: number; keys: string[] }[];
}

export interface LedgerEntry {
  node: string;
  kind:
    | "attempt"
    | "ownership"
    | "fence"
    | "publication"
    | "slot"
    | "copy"
    | "aside"
    | "access"
    | "extension"
    | "identity"
    | "sequence";
  name: string;
  detail: unknown;
}

export interface MoveError {
  code: string;
  message: string;
  hint: string;
  findings?: Finding[] | undefined;
}

import { findingSchema } from "@reshard/shardmap";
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

const finishedStates = ["done", "rolled-back", "cancelled"] as const;
export type FinishedState = (typeof finishedStates)[number];
export const isFinished = (state: State): boolean => finishedStates.some((finished) => finished === state);

export const phaseSchema = z.enum([
  "check",
  "prepare",
  "copy",
  "index",
  "catch-up",
  "verify",
  "cutover",
  "retain",
  "cleanup",
]);
export type Phase = z.infer<typeof phaseSchema>;

/** What the operator wants. */
export const goalSchema = z.enum(["move", "cancel", "rollback", "cleanup"]);
export type Goal = z.infer<typeof goalSchema>;
export type Direction = "forward" | "backward";

export interface MoveShard {
  id: number;
  /** The epoch when the move was made. Its cutover makes epoch + 1, its rollback epoch + 2. */
  epoch: number;
}

export const MAX_PAUSE_MS = 60_000;

/** The options that slow a move down. Sizes are bytes, and a brake that is null or absent is off. */
const brakesSchema = z.object({
  connections: z.int(),
  maxRetainedWal: z.string(),
  maxBytesPerSecond: z.string().nullish(),
  maxReplicaLagMs: z.int().nullish(),
  minFreeSpace: z.string().nullish(),
  /** The standbys that the move does not wait for. */
  ignoreStandbys: z.array(z.string()).optional(),
});
export const isBrake = (option: string): boolean => option in brakesSchema.shape;

export const moveOptionsSchema = brakesSchema.extend({
  cutover: z.enum(["auto", "manual"]),
  maxPauseMs: z.int(),
  /** null keeps the old copy until the operator asks for cleanup. */
  retainMs: z.int().nullable(),
  maxSnapshotAgeMs: z.int(),
  /** Codes of the findings that the operator accepts. */
  acknowledge: z.array(z.string()),
  /** The new owner's publications that all moved tables join. */
  publications: z.array(z.string()).optional(),
});
export type MoveOptions = z.infer<typeof moveOptionsSchema>;

export interface Move {
  id: string;
  /** `reference`: it moves no shards, and streams a keyspace's reference tables from their home to another node for good. */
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
  /** A cutover may be committing, so it is not known which node owns the shards. */
  inDoubt: boolean;
  createdAt: Date;
  switchedAt: Date | null;
  rolledBackAt: Date | null;
  verification: Verification | null;
  error: MoveError | null;
  /** How many attempts in a row have ended in an error within seconds. */
  retries: number;
  failures: Failures | null;
  /** Why the stream to the old copy was stopped. It stays stopped until `resume` or a rollback. */
  reverseStreamFault: MoveError | null;
}

/** What has gone wrong since a move last made progress. */
export interface Failures {
  /** The stream that they concern: forward, retained or rollback. */
  stream: string;
  /** The retry count of each error code that gets only a few tries. Stored data has this name for it. */
  strikes: Record<string, number>;
  /** The fingerprint of the source's schema at the time of the errors. */
  fingerprint: string;
  /** How many attempts were cut short, and how long they took together. */
  attempts: number;
  attemptsMs: number;
  /** The furthest that any attempt got. */
  phase: Phase;
  copiedBytes: number;
}

/** The forward cutover has to wait for the operator's `cutover`. */
export const needsApproval = ({ options, repaired, approved }: Move): boolean =>
  (options.cutover === "manual" || repaired) && !approved;

export const progressSchema = z.object({
  tables: z.array(
    z.object({
      table: z.string(),
      rows: z.string(),
      bytes: z.string(),
      totalBytes: z.string(),
      done: z.boolean(),
    }),
  ),
  rows: z.string(),
  bytes: z.string(),
  totalBytes: z.string(),
  bytesPerSecond: z.number(),
  changesApplied: z.string(),
  lagBytes: z.string().nullable(),
  secondsLeft: z.number().nullable(),
  waitingFor: z.string().nullable(),
  /** The brake that holds the move back, by the name of its field in a request. */
  throttled: z.object({ brake: z.string(), reason: z.string() }).nullish(),
});
export type Progress = z.infer<typeof progressSchema>;

export const verificationSchema = z.object({
  /** The last comparison agreed. */
  ok: z.boolean(),
  tables: z.int(),
  rows: z.string(),
  lsn: z.string().nullable(),
  at: z.string(),
  repaired: z.boolean(),
  /** Every mismatch that was found, also after it has been repaired. */
  mismatches: z.array(z.object({ table: z.string(), rows: z.number(), keys: z.array(z.string()) })),
});
export type Verification = z.infer<typeof verificationSchema>;

const lsnSchema = z.object({ node: z.string(), timeline: z.int(), lsn: z.string() });

/** The application's writes to the shards lie before `from` in the old owner's WAL, and after `to` in the new owner's. */
export const handoverSchema = z.object({ from: lsnSchema, to: lsnSchema });
export type HandoverLsns = z.infer<typeof handoverSchema>;

export const ledgerEntrySchema = z.object({
  node: z.string(),
  kind: z.enum([
    "attempt",
    "ownership",
    "fence",
    "publication",
    "slot",
    "origin",
    "copy",
    "aside",
    "access",
    "extension",
    "identity",
    "sequence",
  ]),
  name: z.string(),
  detail: z.unknown(),
});
export type LedgerEntry = z.infer<typeof ledgerEntrySchema>;

export const moveErrorSchema = findingSchema
  .omit({ object: true })
  .extend({ findings: z.array(findingSchema).optional() });
export type MoveError = z.infer<typeof moveErrorSchema>;

/** An Error's message is not enumerable, so JSON would leave it out. */
export const plainError = ({ code, message, hint, findings }: MoveError): MoveError => ({
  code,
  message,
  hint,
  findings,
});

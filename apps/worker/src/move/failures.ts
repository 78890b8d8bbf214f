import { type Failures, type MoveError, type Phase, phaseSchema } from "@reshard/contract";
import { messageOf, sqlState, transientCause } from "@reshard/postgres";
import { Restart, RetryableError } from "@reshard/replication";
import { type ErrorCode, hasCode, hasTransientCode, ReshardError } from "@reshard/shardmap";

const DISK_FULL = "53100";
const INSUFFICIENT_PRIVILEGE = "42501";
const TARGET_IS_OWNER = "RS003";

/** A restart that the operator asked for, or the worker's shutdown. It does not count as a failure. */
export class RequestedRestart extends Restart {}

/** Ends the attempt of a move whose reverse stream is stopped. No other follows until something changes. */
export class Parked extends ReshardError {}

/**
 * - `outage`: the move says what it waits for, and goes on when that is over, however long it takes.
 * - `transient`: it tries again for as long as its attempts get further.
 * - `retryable`: it tries again a few times.
 * - `fatal`: it stops until the operator resumes it.
 */
type Severity = "outage" | "transient" | "retryable" | "fatal";

export function classify(thrown: unknown): { severity: Severity; error: ReshardError } {
  if (thrown instanceof ReshardError) return { severity: severityOf(thrown), error: thrown };
  const as = (severity: Severity, code: ErrorCode, hint?: string) => ({
    severity,
    error: new ReshardError(code, messageOf(thrown), hint),
  });
  const cause = transientCause(thrown);
  if (cause) {
    const isServerFull = cause === "too-many-connections" || cause === "too-many-slots";
    const hint = "The move goes on by itself once the server answers.";
    return as(isServerFull ? "outage" : "transient", "interrupted", hint);
  }
  const state = sqlState(thrown);
  if (state === DISK_FULL) return as("fatal", "disk-full");
  if (state === TARGET_IS_OWNER) return as("fatal", "ownership-mismatch");
  if (state === INSUFFICIENT_PRIVILEGE) return as("retryable", "missing-privilege");
  if (!state)
    return as("retryable", "internal", "This is a bug in reshard. Please report it with the worker's log.");
  // DDL that races a phase can cause nearly any error, and the next attempt sees the new definition.
  return as(
    "retryable",
    "statement-failed",
    `PostgreSQL answered ${state}. Remove the cause and resume, or cancel.`,
  );
}

function severityOf(error: ReshardError): Severity {
  if (error instanceof RetryableError) return "retryable";
  // These can come back at every attempt while both nodes are well, so waiting alone may never end them.
  if (hasCode(error, "connection-lost", "pg-dump-interrupted", "refreshing")) return "transient";
  // A migration has reached one node, and the other node or the layout is yet to follow.
  if (hasCode(error, "tables-differ", "unclassified-table")) return "outage";
  return hasTransientCode(error) ? "outage" : "fatal";
}

/** How often a retryable error may come before the move stops. */
const MAX_TRIES = 4;
/** After this many attempts in a row that got no further, the move shows an error and backs off. */
const SLOW_AFTER = 10;
/** From then on it stops once those attempts have taken this long, or are this many. */
const STOP_AFTER = { ms: 15 * 60_000, attempts: 100 };
/** How long a copy must have been current for earlier failures to be forgotten. */
const FORGET_AFTER = { attemptsMs: 60_000, triesMs: 60 * 60_000 };
/** DDL can cause nearly any error once, so a new schema gets new tries, except for these codes, which DDL does not cause. */
const WHATEVER_THE_SCHEMA = ["wal-bound", "slot-lost"];

const NONE: Failures = {
  stream: "forward",
  strikes: {},
  fingerprint: "",
  attempts: 0,
  attemptsMs: 0,
  phase: "check",
  copiedBytes: 0,
};
const rank = (phase: Phase) => phaseSchema.options.indexOf(phase);

/** Counts a move's failures since it last made progress. The counts are stored with the move when an attempt ends. */
export class FailureCounts {
  #failures: Failures;
  readonly #startedAt = performance.now();
  #phase: Phase = "check";
  #currentSince: number | undefined;

  constructor(stored: Failures | null) {
    this.#failures = structuredClone(stored ?? NONE);
  }

  get failures(): Failures {
    return this.#failures;
  }

  /** The source's schema as this attempt sees it. */
  set fingerprint(fingerprint: string) {
    if (fingerprint === this.#failures.fingerprint) return;
    const kept = Object.entries(this.#failures.strikes).filter(([code]) =>
      WHATEVER_THE_SCHEMA.includes(code),
    );
    Object.assign(this.#failures, { fingerprint, strikes: Object.fromEntries(kept) });
  }

  /** Each direction has counts of its own. */
  begin(stream: string): void {
    if (stream !== this.#failures.stream) this.#failures = { ...structuredClone(NONE), stream };
    this.#phase = "check";
    this.#currentSince = undefined;
  }

  enter(phase: Phase): void {
    this.#phase = phase;
  }

  /** The copy is complete and follows its source. Only a cutover can be left to do. */
  markCurrent(): void {
    this.#currentSince ??= performance.now();
  }

  /** Call it when the attempt has ended, before its failure is counted. Progress is getting further than any attempt before. */
  creditProgress(copiedBytes: number): void {
    const failures = this.#failures;
    const isFurther = rank(this.#phase) > rank(failures.phase);
    const hasCopiedMore = this.#phase === "copy" && copiedBytes > failures.copiedBytes;
    if (isFurther) failures.phase = this.#phase;
    if (hasCopiedMore) failures.copiedBytes = copiedBytes;
    const currentMs = this.#currentSince === undefined ? -1 : performance.now() - this.#currentSince;
    if (isFurther || hasCopiedMore || currentMs >= FORGET_AFTER.triesMs) failures.strikes = {};
    const wasCurrent = currentMs >= (this.#phase === "cutover" ? FORGET_AFTER.attemptsMs : 0);
    if (isFurther || hasCopiedMore || wasCurrent) Object.assign(failures, { attempts: 0, attemptsMs: 0 });
  }

  /** Counts a retryable error, and says whether it has now come too often. */
  isOutOfRetries({ code }: Pick<MoveError, "code">): boolean {
    const { strikes } = this.#failures;
    strikes[code] = (strikes[code] ?? 0) + 1;
    return strikes[code] >= MAX_TRIES;
  }

  /** Counts an attempt that was cut short, whatever the cause, and says what the move should do about it. */
  countAttempt(): "retry" | "warn" | "stop" {
    const failures = this.#failures;
    failures.attempts++;
    failures.attemptsMs += Math.round(performance.now() - this.#startedAt);
    if (failures.attempts < SLOW_AFTER) return "retry";
    return failures.attempts >= STOP_AFTER.attempts || failures.attemptsMs >= STOP_AFTER.ms ? "stop" : "warn";
  }
}

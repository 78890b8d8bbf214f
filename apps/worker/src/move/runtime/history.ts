import { type Failures, type MoveError, type Phase, phaseSchema } from "@reshard/contract";

const MAX_STRIKES = 4;
/** After this many attempts in a row that got no further, the move shows an error and backs off. */
const SLOW_AFTER = 10;
/** From then on it stops once those attempts have taken this long, or are this many. */
const STOP_AFTER = { ms: 15 * 60_000, attempts: 100 };
/** How long a copy must have been current for earlier failures to be forgotten. */
const FORGET_AFTER = { attemptsMs: 60_000, strikesMs: 60 * 60_000 };
/** DDL can cause nearly any error once, so a new schema gets new tries. It has no part in these. */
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
export class History {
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
    if (isFurther || hasCopiedMore || currentMs >= FORGET_AFTER.strikesMs) failures.strikes = {};
    const wasAtRest = currentMs >= (this.#phase === "cutover" ? FORGET_AFTER.attemptsMs : 0);
    if (isFurther || hasCopiedMore || wasAtRest) Object.assign(failures, { attempts: 0, attemptsMs: 0 });
  }

  /** Counts an error that deserves only a few tries, and says whether it has had them. */
  strikesOut({ code }: Pick<MoveError, "code">): boolean {
    const { strikes } = this.#failures;
    strikes[code] = (strikes[code] ?? 0) + 1;
    return strikes[code] >= MAX_STRIKES;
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

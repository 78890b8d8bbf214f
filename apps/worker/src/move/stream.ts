import { setMaxListeners } from "node:events";
import type { Move, MoveOptions, Phase } from "@reshard/contract";
import type { MoveLease } from "@reshard/control";
import { beforeCutover, type Direction, type MoveNames, type MovingShard } from "@reshard/node";
import { type Brakes, type Mismatch, type NodeLink, Restart, type Stream } from "@reshard/replication";
import type { ErrorCode } from "@reshard/shardmap";
import type { Attempt } from "./attempt.ts";
import type { Progress } from "./progress.ts";

const MAX_MISMATCHES = 100;

/** `retained` streams back to a hidden old copy. `rollback` does the same on the way to a cutover. */
type StreamKind = "forward" | "retained" | "rollback";

/** A move's stream, from the node that owns the shards to the other. It reports to the move's lease. */
export class MoveStream implements Stream {
  readonly attempt: Attempt;
  readonly key: string;
  readonly brakes: Brakes;
  readonly kind: StreamKind;
  readonly direction: Direction;
  readonly source: NodeLink;
  readonly target: NodeLink;
  readonly lease: MoveLease;
  readonly names: MoveNames;
  readonly progress: Progress;
  /** With the epochs that they have on the source. */
  readonly shards: MovingShard[];
  /** The name of the publication and of the slot. */
  readonly slot: string;
  readonly signal: AbortSignal;
  readonly #over = new AbortController();
  #ignoresBackground = false;

  constructor(attempt: Attempt, kind: StreamKind) {
    const { from, to, move } = attempt;
    this.attempt = attempt;
    this.key = move.id;
    this.brakes = attempt.brakes;
    this.kind = kind;
    this.direction = kind === "forward" ? "forward" : "backward";
    [this.source, this.target] = kind === "forward" ? [from, to] : [to, from];
    this.lease = attempt.lease;
    this.names = attempt.names;
    this.progress = attempt.progress;
    this.shards = beforeCutover(move.shards, this.direction);
    this.slot = this.names.stream(this.direction);
    this.signal = AbortSignal.any([attempt.signal, this.#over.signal]);
    setMaxListeners(0, this.signal);
  }

  get move(): Move {
    return this.lease.move;
  }

  get limits(): MoveOptions {
    return this.move.options;
  }

  get lineages(): string {
    // The same in both directions, as the reverse stream starts from what the cutover recorded.
    return `${this.attempt.from.lineage} ${this.attempt.to.lineage}`;
  }

  /** A retained stream goes through the phases too, but the operator sees them all as `retain`. */
  async enter(phase: Phase): Promise<void> {
    this.attempt.failureCounts.enter(phase);
    if (this.kind !== "retained") await Promise.all([this.lease.enter(phase), this.progress.report()]);
    // A move that waited for approval is no longer ready for it once it has to copy again.
    if (phase === "copy" && this.move.state === "ready") await this.lease.setState("running");
  }

  event(kind: string, message: string): Promise<void> {
    return this.lease.event(kind, message);
  }

  /** Marks the move as repaired, so that it cuts over only when the operator asks. */
  async reportMismatches(found: Mismatch[]): Promise<void> {
    const mismatches = [...(this.move.verification?.mismatches ?? []), ...found].slice(-MAX_MISMATCHES);
    const at = new Date().toISOString();
    await this.lease.recordVerification(
      { ok: false, tables: 0, rows: "0", lsn: null, at, repaired: false, mismatches },
      true,
    );
    for (const { table, keys } of found.slice(0, MAX_MISMATCHES))
      await this.event("mismatch", `${table} differs on ${this.target.name}: ${keys.join(", ")}`);
  }

  isOutOfRetries(code: ErrorCode): boolean {
    // Nobody would resume a stream of reference tables, so it makes a new slot however often it loses one.
    if (code === "slot-lost" && this.move.kind === "reference") return false;
    return this.attempt.failureCounts.isOutOfRetries({ code });
  }

  background(work: Promise<unknown>): void {
    work.catch((error) => this.#ignoresBackground || this.signal.aborted || this.attempt.interrupt(error));
  }

  /** From now on, a failure of the background work no longer ends the attempt. */
  ignoreBackground(): void {
    this.#ignoresBackground = true;
  }

  abort(reason: unknown): void {
    this.attempt.end(reason);
  }

  [Symbol.dispose](): void {
    this.#over.abort(new Restart("the stream is over"));
    this.progress.endStream();
    this.source.closeIdle();
    this.target.closeIdle();
  }
}

/** Runs the steps with the nodes in the roles of `kind`. Their background work ends with them. */
export async function runStream(
  attempt: Attempt,
  kind: StreamKind,
  ...steps: ((stream: MoveStream) => Promise<void>)[]
): Promise<void> {
  attempt.failureCounts.begin(kind);
  using stream = new MoveStream(attempt, kind);
  try {
    for (const step of steps) await step(stream);
  } catch (error) {
    // Closing the stream makes its background work fail, and that must not be taken for the cause.
    throw attempt.end(error);
  }
}

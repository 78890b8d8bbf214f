import { setMaxListeners } from "node:events";
import type { LedgerEntry, Move, Phase } from "@reshard/contract";
import type { Lease } from "@reshard/control";
import { beforeCutover, type Direction, type MoveNames, type MovingShard } from "@reshard/node";
import { literal } from "@reshard/postgres";
import type { Attempt } from "./attempt.ts";
import { Restart } from "./faults.ts";
import type { NodeLink } from "./node-link.ts";
import type { Progress } from "./progress.ts";

/** `retained` streams back to a hidden old copy. `rollback` does the same on the way to a cutover. */
export type StreamKind = "forward" | "retained" | "rollback";

/** A stretch of an attempt in which one node, the source, owns the shards, and the other, the target, follows it. */
export class Stream {
  readonly attempt: Attempt;
  readonly kind: StreamKind;
  readonly direction: Direction;
  readonly source: NodeLink;
  readonly target: NodeLink;
  readonly lease: Lease;
  readonly names: MoveNames;
  readonly progress: Progress;
  /** With the epochs that they have on the source. */
  readonly shards: MovingShard[];
  /** The name of the publication and of the slot. */
  readonly slot: string;
  /** The move's id as a SQL literal. */
  readonly id: string;
  readonly signal: AbortSignal;
  readonly #over = new AbortController();
  #heedless = false;

  constructor(attempt: Attempt, kind: StreamKind) {
    const { from, to, move } = attempt;
    this.attempt = attempt;
    this.kind = kind;
    this.direction = kind === "forward" ? "forward" : "backward";
    [this.source, this.target] = kind === "forward" ? [from, to] : [to, from];
    this.lease = attempt.lease;
    this.names = attempt.names;
    this.progress = attempt.progress;
    this.shards = beforeCutover(move.shards, this.direction);
    this.slot = this.names.stream(this.direction);
    this.id = literal(move.id);
    this.signal = AbortSignal.any([attempt.signal, this.#over.signal]);
    setMaxListeners(0, this.signal);
  }

  get move(): Move {
    return this.lease.move;
  }

  /** Whatever it takes to keep the old copy current, the operator sees it as `retain`. */
  async enter(phase: Phase): Promise<void> {
    this.attempt.history.enter(phase);
    if (this.kind !== "retained") await Promise.all([this.lease.enter(phase), this.progress.report()]);
  }

  /** Writes to the ledger what is about to be made on a node. */
  record(node: NodeLink, things: Partial<Record<LedgerEntry["kind"], string | string[]>>): Promise<void> {
    const entries = Object.entries(things).flatMap(([kind, names]) =>
      [names]
        .flat()
        .map((name) => ({ node: node.name, kind: kind as LedgerEntry["kind"], name, detail: null })),
    );
    return this.lease.ledger.add(entries);
  }

  /** Lets work run beside the phases. If it fails before the stream is over, the attempt ends. */
  background(work: Promise<unknown>): void {
    work.catch((error) => this.#heedless || this.signal.aborted || this.attempt.interrupt(error));
  }

  /** From now on, a failure of the background work no longer ends the attempt. */
  ignoreBackground(): void {
    this.#heedless = true;
  }

  [Symbol.dispose](): void {
    this.#over.abort(new Restart("the stream is over"));
    this.progress.endStream();
    this.source.closeIdle();
    this.target.closeIdle();
  }
}

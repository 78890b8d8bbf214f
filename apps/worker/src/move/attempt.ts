import { setMaxListeners } from "node:events";
import {
  type LedgerEntry,
  type Move,
  type MoveOptions,
  needsApproval,
  type Progress as Report,
  targetOwns,
} from "@reshard/contract";
import type { Control, Keyspace, MoveLease, Node } from "@reshard/control";
import { layoutOf, type MoveAttempt, type ReferenceTables, type StreamLayout } from "@reshard/layouts";
import { type MoveNames, moveNames } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { Brakes, NodeLink, type Supervisor } from "@reshard/replication";
import { traitsOf } from "@reshard/shardmap";
import { type FailureCounts, RequestedRestart } from "./failures.ts";
import { Progress } from "./progress.ts";

/** How long past the pause budget a cutover may run on after its attempt was told to end. */
const SHIELD_GRACE_MS = 5000;

/** What was read from the control database when the move was taken. */
interface TakenMove {
  lease: MoveLease;
  keyspace: Keyspace;
  source: NodeAddress;
  target: NodeAddress;
  /** As the last attempt left it. */
  progress: Report | null;
  failureCounts: FailureCounts;
}

/** One worker's turn at a move, which supervises its links and streams. Ending it cuts all its connections, so every wait in it ends too. */
export class Attempt implements Supervisor, MoveAttempt {
  readonly lease: MoveLease;
  readonly keyspace: Keyspace;
  readonly layout: StreamLayout;
  /** The tables serve the application on both nodes, and outlast the move there. */
  readonly sharesTables: boolean;
  readonly brakes: Brakes;
  readonly control: Pick<Control, "nodes" | "holds" | "sidecars">;
  readonly failureCounts: FailureCounts;
  readonly names: MoveNames;
  readonly from: NodeLink;
  readonly to: NodeLink;
  readonly progress: Progress;
  /** Set if this is a stream of reference tables, and no move of shards. */
  readonly #references: ReferenceTables | null;
  readonly #ending = new AbortController();
  #shield: Promise<unknown> | undefined;

  constructor(control: Attempt["control"], taken: TakenMove, stop: AbortSignal) {
    const { lease, failureCounts } = taken;
    this.lease = lease;
    this.keyspace = taken.keyspace;
    const layout = layoutOf(taken.keyspace.name, taken.keyspace);
    this.#references = lease.move.kind === "reference" ? layout.references : null;
    this.layout = this.#references?.stream(this) ?? layout.move(this);
    this.sharesTables = this.#references !== null || traitsOf(taken.keyspace.layout).sharesTables;
    this.control = control;
    this.failureCounts = failureCounts;
    this.names = moveNames(lease.move.id);
    setMaxListeners(0, this.signal, stop);
    this.from = this.#link(taken.source);
    this.to = this.#link(taken.target);
    this.progress = new Progress(lease, taken.progress, this.signal);
    this.brakes = new Brakes(this);
    this.#interruptOn(lease.lost, () => lease.lost.reason);
    this.#interruptOn(stop, () => new RequestedRestart("the worker is stopping"));
  }

  get move(): Move {
    return this.lease.move;
  }

  get id(): string {
    return this.move.id;
  }

  get number(): number {
    return this.move.attempt;
  }

  get limits(): MoveOptions {
    return this.move.options;
  }

  /** The node that the application is using. */
  get owner(): NodeLink {
    return targetOwns(this.move) ? this.to : this.from;
  }

  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  nodeOf(name: string): Promise<Node> {
    return this.control.nodes.get(name);
  }

  /** Writes to the ledger what is about to be made on a node. */
  record(node: string, things: Partial<Record<LedgerEntry["kind"], string | string[]>>): Promise<void> {
    const entries = Object.entries(things).flatMap(([kind, names]) =>
      [names].flat().map((name) => ({ node, kind: kind as LedgerEntry["kind"], name, detail: null })),
    );
    return this.lease.ledger.add(entries);
  }

  /** Ends the attempt now, and returns the first reason for which it was ended. */
  end(reason: unknown): unknown {
    this.#ending.abort(reason);
    return this.signal.reason;
  }

  /** Ends the attempt, but lets a cutover that is under way finish first. */
  interrupt(reason: unknown): void {
    if (this.#shield) void this.#shield.then(() => this.end(reason));
    else this.end(reason);
  }

  /** Puts off `interrupt` until `work` is done, but for little longer than the pause budget. */
  async shielded<T>(work: () => Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, this.move.options.maxPauseMs + SHIELD_GRACE_MS);
    this.#shield = promise;
    try {
      return await work();
    } finally {
      this.#shield = undefined;
      clearTimeout(timer);
      resolve();
    }
  }

  /**
   * From now on the attempt ends if the operator pauses the move, changes its goal, or changes an option that cannot
   * be applied to work under way. It ends at once for a failed move, which was taken only to recover its cutover.
   */
  obeyOperator(): void {
    const { goal } = this.move;
    let { options } = this.move;
    const obey = () => {
      const outdated = isOutdated(this.move, options);
      options = this.move.options;
      if (this.move.pauseRequested) this.interrupt(new RequestedRestart("paused"));
      else if (this.move.state === "failed")
        this.interrupt(new RequestedRestart("the move waits to be resumed"));
      else if (this.move.goal !== goal)
        this.interrupt(new RequestedRestart(`the goal is now ${this.move.goal}`));
      else if (outdated) this.interrupt(new RequestedRestart("the options have changed"));
    };
    this.lease.onChange(obey);
    obey();
    this.signal.throwIfAborted();
  }

  /** A server notices a cut connection only when it next writes to it, which an index build does not. */
  async endSessions(): Promise<void> {
    await Promise.allSettled([this.from.endSessions(), this.to.endSessions()]);
  }

  #interruptOn(signal: AbortSignal, reason: () => unknown): void {
    if (signal.aborted) this.interrupt(reason());
    signal.addEventListener("abort", () => this.interrupt(reason()), { signal: this.signal });
  }

  #link(address: NodeAddress): NodeLink {
    return new NodeLink(address, this, {
      isInUse: () => this.sharesTables || address.name === this.owner.name,
      blocksKeyChecks: this.#references !== null,
      refuseRowsSql: this.#references?.refuseAtHomeSql(address.name),
    });
  }
}

/** Options are read each time that they are used. These two changes concern work that has already begun. */
function isOutdated(move: Move, earlier: MoveOptions): boolean {
  const { options, phase, state, switchedAt } = move;
  if (options.cutover !== earlier.cutover && phase === "cutover" && !switchedAt && needsApproval(move))
    return true;
  const mayHoldSnapshot = state !== "ready" && ["copy", "verify", "cutover", "retain"].includes(phase);
  return mayHoldSnapshot && options.maxSnapshotAgeMs < earlier.maxSnapshotAgeMs;
}

import { setMaxListeners } from "node:events";
import type { Progress as Report } from "@reshard/contract";
import { type LedgerEntry, type Move, type MoveOptions, needsApproval } from "@reshard/contract";
import type { Control, Keyspace, MoveLease, Node } from "@reshard/control";
import { refuseAtHomeSql } from "@reshard/layouts";
import { type MoveNames, moveNames } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { Brakes, NodeLink, type Supervisor } from "@reshard/replication";
import { layoutFor } from "../layout/index.ts";
import type { Layout } from "../layout/layout.ts";
import { RequestedRestart } from "./faults.ts";
import type { History } from "./history.ts";
import { Progress } from "./progress.ts";
import { MoveStream, type StreamKind } from "./stream.ts";

/** How long past the pause budget a cutover may run on after its attempt was told to end. */
const SHIELD_GRACE_MS = 5000;

interface Setting {
  keyspace: Keyspace;
  addressOf(node: string): Promise<NodeAddress>;
  nodeOf(node: string): Promise<Node>;
  /** Those who have a say in when a cutover may run. */
  consent: Pick<Control, "holds" | "sidecars">;
  source: NodeAddress;
  target: NodeAddress;
  /** As the last attempt left it. */
  progress: Report | null;
}

/** One worker's turn at a move. Ending it cuts all its connections, so every wait in it ends too. */
export class Attempt implements Supervisor {
  readonly lease: MoveLease;
  readonly keyspace: Keyspace;
  readonly layout: Layout;
  readonly addressOf: Setting["addressOf"];
  readonly nodeOf: Setting["nodeOf"];
  readonly brakes: Brakes;
  readonly consent: Setting["consent"];
  readonly history: History;
  readonly names: MoveNames;
  readonly from: NodeLink;
  readonly to: NodeLink;
  readonly progress: Progress;
  readonly #ending = new AbortController();
  #shield: Promise<unknown> | undefined;

  constructor(lease: MoveLease, setting: Setting, history: History, stop: AbortSignal) {
    this.lease = lease;
    this.keyspace = setting.keyspace;
    this.layout = layoutFor(lease.move, setting.keyspace);
    this.addressOf = setting.addressOf;
    this.nodeOf = setting.nodeOf;
    this.consent = setting.consent;
    this.history = history;
    this.names = moveNames(lease.move.id);
    setMaxListeners(0, this.signal, stop);
    const whileRunning = { signal: this.signal };
    stop.addEventListener(
      "abort",
      () => this.interrupt(new RequestedRestart("the worker is stopping")),
      whileRunning,
    );
    lease.lost.addEventListener("abort", () => this.interrupt(lease.lost.reason), whileRunning);
    this.from = this.#link(setting.source);
    this.to = this.#link(setting.target);
    this.progress = new Progress(lease, setting.progress, this.signal);
    this.brakes = new Brakes(this);
    if (lease.lost.aborted) this.interrupt(lease.lost.reason);
    if (stop.aborted) this.interrupt(new RequestedRestart("the worker is stopping"));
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
    return this.move.switchedAt && !this.move.rolledBackAt ? this.to : this.from;
  }

  /** Which servers and timelines the nodes are. Known once both are claimed. */
  get lineages(): string {
    return `${this.from.lineage} ${this.to.lineage}`;
  }

  get signal(): AbortSignal {
    return this.#ending.signal;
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
   * From now on, a pause, a new goal or an option that comes too late for it ends the attempt.
   * A failed move was taken only to settle its cutover.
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

  /** Runs the steps with the nodes in the roles of `kind`. Their background work ends with them. */
  async stream(kind: StreamKind, ...steps: ((stream: MoveStream) => Promise<void>)[]): Promise<void> {
    this.history.begin(kind);
    using stream = new MoveStream(this, kind);
    try {
      for (const step of steps) await step(stream);
    } catch (error) {
      throw this.end(error);
    }
  }

  /** A server notices a cut connection only when it next writes to it, which an index build does not. */
  async endSessions(): Promise<void> {
    await Promise.allSettled([this.from.endSessions(), this.to.endSessions()]);
  }

  #link(address: NodeAddress): NodeLink {
    const isFeed = this.move.kind === "reference";
    return new NodeLink(address, this, {
      isInUse: () => this.layout.sharesTables || address.name === this.owner.name,
      blocksKeyChecks: isFeed,
      refuseRowsSql: isFeed ? refuseAtHomeSql(this.move.keyspace, address.name) : undefined,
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

import { hasCode, ReshardError } from "@reshard/shardmap";
import pDefer from "p-defer";
import { subjectOf, type Target } from "./locator.ts";
import { MapWatcher } from "./map-watcher.ts";
import { type CallKind, type CoreOptions, type Node, type Observer, shielded } from "./options.ts";
import { Deadline, Retry, reasonOf, refusalOf } from "./retry.ts";
import type { Topology } from "./topology.ts";

/** A connection to a node, of whatever kind a client of the core uses. */
export interface Connection {
  /** The node that the shard is being moved to, if the owner named one when the shard was entered. */
  destination: string | undefined;
  release(): void;
}

/** What the core needs of a driver. */
export interface Connections<C extends Connection> {
  /** Throws Retry if the node may be reachable later. */
  checkOut(node: Node, deadline: Deadline): Promise<C>;
  /** Opens, in the background, as many connections to `node` as there are to `like`. */
  warm(node: Node, like: Node, target: Target): void;
  close(): Promise<void>;
}

/** One try on one node. It throws Retry to ask for another. */
export type Attempt<C, T> = (connection: C, target: Target, deadline: Deadline) => Promise<T>;

/** Runs calls on nodes, and tries again wherever the shard then is. */
export class Dispatcher<C extends Connection> {
  readonly deadlineMs: number;
  readonly #topology: Topology;
  readonly #watcher: MapWatcher;
  readonly #connections: Connections<C>;
  readonly #observer: Observer;
  readonly #drained = pDefer<void>();
  #calls = 0;
  #closing: Promise<void> | undefined;

  constructor(
    options: CoreOptions,
    deadlineMs: number,
    topology: Topology,
    connect: (onError: (error: Error) => void) => Connections<C>,
  ) {
    // Deferred, so that a listener that throws cannot stop the watcher.
    const report = (error: Error) => queueMicrotask(() => options.onError?.(error));
    this.deadlineMs = deadlineMs;
    this.#topology = topology;
    this.#observer = shielded(options.observer, report);
    this.#connections = connect(report);
    const announce = () => {
      const { keyspace, version } = topology.map;
      this.#observer.onMap?.({ keyspace, version, generation: topology.generation });
    };
    this.#watcher = new MapWatcher(options, topology, report, announce);
    announce();
  }

  /** One call of the application's, which `close` waits for. */
  async call<T>(kind: CallKind, work: () => Promise<T>): Promise<T> {
    if (this.#closing) throw new ReshardError("router-closed", "The router is closed");
    const { onCall } = this.#observer;
    const started = onCall ? performance.now() : 0;
    let failed = false;
    let error: unknown;
    this.#calls++;
    const { map } = this.#topology;
    try {
      try {
        return await work();
      } catch (thrown) {
        if (!hasCode(thrown, "unknown-key", "unknown-shard")) throw thrown;
        // A routing rule that lists its keys may have gained this key, or its shard, a moment ago.
        await this.#refresh(new Deadline(this.deadlineMs));
        if (this.#topology.map.version === map.version) throw thrown;
        return await work();
      }
    } catch (thrown) {
      [failed, error] = [true, thrown];
      throw thrown;
    } finally {
      const { keyspace } = map;
      onCall?.({ keyspace, kind, seconds: (performance.now() - started) / 1000, failed, error });
      if (--this.#calls === 0 && this.#closing) this.#drained.resolve();
    }
  }

  async retrying<T>(locate: () => Target, attempt: Attempt<C, T>): Promise<T> {
    const deadline = new Deadline(this.deadlineMs);
    let cause: Error | undefined;
    for (;;) {
      const target = locate();
      try {
        const address =
          this.#topology.addressOf(target.node) ?? (await this.#awaitAddress(target.node, deadline));
        const node = { name: target.node, address };
        const connection = await this.#connections.checkOut(node, deadline);
        try {
          return await attempt(connection, target, deadline);
        } finally {
          if (connection.destination) this.#connectAhead(node, connection.destination, target);
          connection.release();
        }
      } catch (error) {
        if (!(error instanceof Retry)) throw error;
        // A last try that the deadline cut short says less than the one before it.
        if (!cause || deadline.left > 1) cause = error.cause;
        await this.#learnFrom(error.cause, target, deadline);
      }
      const next = locate();
      if (next.epoch === target.epoch && next.generation === target.generation) await deadline.backOff();
      if (deadline.left > 0) continue;
      throw new ReshardError(
        "deadline-exceeded",
        `Gave up on ${subjectOf(target)} at node ${target.node} after ${this.deadlineMs} ms: ${cause.message || String(cause)}`,
        undefined,
        { cause },
      );
    }
  }

  /** Gets the map as it is now, or fails. */
  async fetchMap(): Promise<void> {
    const deadline = new Deadline(this.deadlineMs);
    // The first may join a request that was answered before this call began.
    await this.#refresh(deadline);
    for (; deadline.left > 0; await deadline.backOff()) if (await this.#refresh(deadline)) return;
    throw new ReshardError(
      "map-unavailable",
      `Keyspace ${this.#topology.map.keyspace} has changed, and the orchestrator did not give its map`,
    );
  }

  close(): Promise<void> {
    if (this.#calls === 0) this.#drained.resolve();
    this.#closing ??= this.#drained.promise.then(async () => {
      await Promise.all([this.#watcher.close(), this.#connections.close()]);
    });
    return this.#closing;
  }

  async #learnFrom(cause: Error, target: Target, deadline: Deadline): Promise<void> {
    this.#observer.onRetry?.({ keyspace: target.keyspace, node: target.node, reason: reasonOf(cause) });
    const refusal = refusalOf(cause);
    if (!refusal) return;
    const { shard, owner, epoch, placements = [] } = refusal;
    const generation = refusal.generation ?? target.generation;
    // Only a node that is ahead of the map is news. One that is behind is brought up to date by reshard.
    if (generation > this.#topology.generation) await this.#refresh(deadline);
    if (generation !== target.generation) return;
    if (owner && epoch && shard !== null) placements.push({ id: shard, node: owner, epoch });
    for (const placement of placements) this.#topology.learn(placement, generation);
  }

  #refresh(deadline: Deadline): Promise<boolean> {
    return deadline.within(this.#watcher.refresh(), "the map").catch(() => false);
  }

  async #awaitAddress(node: string, deadline: Deadline): Promise<string> {
    await this.#refresh(deadline);
    const address = this.#topology.addressOf(node);
    if (!address) throw new Retry(new Error(`No map so far has the address of node ${node}`));
    return address;
  }

  /** Connects to a move's target before the cutover, as logging in then would be most of the pause. */
  #connectAhead(owner: Node, name: string, target: Target): void {
    const address = this.#topology.addressOf(name);
    if (!address || this.#closing) return;
    this.#connections.warm({ name, address }, owner, target);
  }
}

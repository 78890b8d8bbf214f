import { ReshardError } from "@reshard/shardmap";
import pg from "pg";
import { Deadline } from "./deadline.ts";
import type { Directory } from "./directory.ts";
import { Follower } from "./follower.ts";
import { deferred } from "./node20.ts";
import { type CallKind, type Observer, shielded } from "./observer.ts";
import type { Node, RouterOptions } from "./options.ts";
import { Pools } from "./pools.ts";
import { Retry, reasonOf, refusalOf } from "./retry.ts";
import { enterSql, subjectOf, type Target } from "./target.ts";
import type { Attempt } from "./transaction.ts";

const NOT_IN_MAP = ["unknown-key", "unknown-shard"];

/** Runs calls on nodes, and tries again wherever the shard then is. */
export class Dispatcher {
  readonly deadlineMs: number;
  readonly #directory: Directory;
  readonly #follower: Follower;
  readonly #pools: Pools;
  readonly #observer: Observer;
  readonly #drained = deferred<void>();
  #calls = 0;
  #closing: Promise<void> | undefined;

  constructor(options: RouterOptions, deadlineMs: number, directory: Directory) {
    // Deferred, so that a listener that throws cannot stop the follower.
    const report = (error: Error) => queueMicrotask(() => options.onError?.(error));
    this.deadlineMs = deadlineMs;
    this.#directory = directory;
    this.#observer = shielded(options.observer, report);
    this.#pools = new Pools(options.connection, deadlineMs, report);
    const announce = () => {
      const { keyspace, version } = directory.map;
      this.#observer.onMap?.({ keyspace, version, generation: directory.generation });
    };
    this.#follower = new Follower(options, directory, report, announce);
    announce();
  }

  /** One call of the application's, which `close` waits for. */
  async call<T>(kind: CallKind, work: () => Promise<T>): Promise<T> {
    if (this.#closing)
      throw new ReshardError("router-closed", "The router is closed", "Create a new router.");
    const { onCall } = this.#observer;
    const started = onCall ? performance.now() : 0;
    let failed = false;
    let error: unknown;
    this.#calls++;
    const { map } = this.#directory;
    try {
      try {
        return await work();
      } catch (thrown) {
        if (!(thrown instanceof ReshardError && NOT_IN_MAP.includes(thrown.code))) throw thrown;
        // A directory may have gained the key, or its shard, a moment ago.
        await this.#refresh(new Deadline(this.deadlineMs));
        if (this.#directory.map.version === map.version) throw thrown;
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

  async retrying<T>(locate: () => Target, attempt: Attempt<T>): Promise<T> {
    const deadline = new Deadline(this.deadlineMs);
    let cause: Error | undefined;
    for (;;) {
      const target = locate();
      try {
        const address = this.#directory.addressOf(target.node) ?? (await this.#find(target.node, deadline));
        const node = { name: target.node, address };
        const session = await this.#pools.checkOut(node, deadline);
        try {
          return await attempt(session, target, deadline);
        } finally {
          if (session.destination) this.#connectAhead(node, session.destination, target);
          session.release();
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
        "Nothing was committed, so the call can be made again. Check the node, and any move of this shard.",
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
      `Keyspace ${this.#directory.map.keyspace} has changed, and the orchestrator did not give its map`,
      "Check that the orchestrator is running, and make the call again.",
    );
  }

  close(): Promise<void> {
    if (this.#calls === 0) this.#drained.resolve();
    this.#closing ??= this.#drained.promise.then(async () => {
      await Promise.all([this.#follower.close(), this.#pools.close()]);
    });
    return this.#closing;
  }

  async #learnFrom(cause: Error, target: Target, deadline: Deadline): Promise<void> {
    this.#observer.onRetry?.({ keyspace: target.keyspace, node: target.node, reason: reasonOf(cause) });
    const refusal = refusalOf(cause);
    if (!refusal) return;
    const { shard, owner, epoch, placements = [] } = refusal;
    const generation = refusal.generation ?? target.generation;
    // A node that is behind the map catches up by itself.
    if (generation > this.#directory.generation) await this.#refresh(deadline);
    if (generation !== target.generation) return;
    if (owner && epoch && shard !== null) placements.push({ id: shard, node: owner, epoch });
    for (const placement of placements) this.#directory.learn(placement, generation);
  }

  #refresh(deadline: Deadline): Promise<boolean> {
    return deadline.within(this.#follower.refresh(), "the map").catch(() => false);
  }

  async #find(node: string, deadline: Deadline): Promise<string> {
    await this.#refresh(deadline);
    const address = this.#directory.addressOf(node);
    if (!address) throw new Retry(new Error(`No map so far has the address of node ${node}`));
    return address;
  }

  /** Connections that had to be made at the cutover would be most of the pause. */
  #connectAhead(owner: Node, name: string, target: Target): void {
    const address = this.#directory.addressOf(name);
    if (!address || this.#closing) return;
    const rehearsal = () =>
      `DO ${pg.escapeLiteral(`BEGIN EXECUTE ${pg.escapeLiteral(enterSql(target, { writer: false }))}; EXCEPTION WHEN OTHERS THEN END`)}`;
    this.#pools.warm({ name, address }, owner, rehearsal);
  }
}

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Closable,
  type Control,
  follow,
  logRetry,
  type Pending,
  type QueueName,
  RETRY_MS,
  SWEEP_MS,
  type Topic,
  type WakeQueue,
  type Watch,
} from "@reshard/control";
import pLimit from "p-limit";
import type { Logger } from "pino";

/** A kind of work, as the runner sees it. */
export interface Operation {
  /** Without one, the runner starts the operation only after the processes that consume a queue have had their chance. */
  queue?: QueueName;
  /** The changes after which `pending` is read again. */
  wakeOn?: Topic[] | undefined;
  /** Starts all that is pending this often, and when the process starts. */
  everyMs?: number | undefined;
  /** Starts one subject at a time, for work that loads the nodes. One that is slow is left behind. */
  staggered?: boolean | undefined;
  pending(): Promise<Pending[]>;
  /** Takes the subject's lease and does the work, or returns at once if the lease cannot be had. */
  run(subject: string, stopping: AbortSignal): Promise<void>;
}

/** A process's death sends no notification. So while another has some work, the runner checks on it this often. */
const HOLDER_POLL_MS = 200;
/** Work that the queue has not delivered to anyone this long after it was due is started without the queue. */
const QUEUE_TIMEOUT_MS = 300;
/** Two readings of one due time differ by the time that the queries took. */
const SAME_TIME_MS = 100;
const STAGGER_MS = 2000;

/**
 * Runs operations, each subject under a lease and in one process at a time. What is pending is always read from the
 * control database. A notification says when to read, and the queue says which process should start the work.
 */
export class Runner implements Closable {
  readonly #operations: Record<string, Operation>;
  readonly #log: Logger;
  readonly #stop = new AbortController();
  readonly #running = new Map<string, Promise<void>>();
  /** By kind and subject: when to stop waiting for the queue. */
  readonly #deadlines = new Map<string, Map<string, number>>();
  readonly #watches = new Map<string, Watch>();
  readonly #oneAtATime = pLimit(1);
  readonly #loops: Closable[] = [];

  constructor(operations: Record<string, Operation>, log: Logger) {
    this.#operations = operations;
    this.#log = log;
    setMaxListeners(0, this.#stop.signal);
  }

  async open(control: Pick<Control, "changes" | "openQueue">): Promise<void> {
    const operations = Object.entries(this.#operations);
    const queue = await control.openQueue(
      {
        names: [...new Set(operations.flatMap(([, { queue }]) => queue ?? []))],
        schedules: operations.flatMap(([kind, { everyMs }]) => (everyMs ? [[kind, everyMs]] : [])),
        deliver: (kind, subject) =>
          subject === undefined ? this.#startAll(kind) : this.start(kind, subject),
      },
      this.#log,
    );
    this.#loops.push(queue);
    for (const [kind, operation] of operations) {
      if (operation.everyMs) this.#startAll(kind);
      if (!operation.wakeOn) continue;
      const watch = control.changes.watch(operation.wakeOn);
      this.#watches.set(kind, watch);
      const dispatch = () => this.#dispatch(kind, operation, queue);
      this.#loops.push(follow(`the search for ${kind} operations`, watch, this.#log, dispatch));
    }
  }

  /** Does nothing while this process is already at work on the subject. */
  start(kind: string, subject: string): void {
    const [operation, name, { signal }] = [this.#operations[kind], `${kind} ${subject}`, this.#stop];
    if (!operation || signal.aborted || this.#running.has(name)) return;
    this.#deadlines.get(kind)?.delete(subject);
    const begin = async () => (signal.aborted ? undefined : operation.run(subject, signal));
    const run = (operation.staggered ? this.#stagger(begin) : begin())
      .catch(async (error) => {
        if (!signal.aborted) logRetry(this.#log, name.trim(), error);
        // The backoff is normally stored with the lease, but it may be the lease that could not be written.
        await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
      })
      .finally(() => {
        this.#running.delete(name);
        this.#watches.get(kind)?.wake();
      });
    this.#running.set(name, run);
  }

  /** Signals all operations to stop, and waits for them. */
  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.all([...this.#loops.map((loop) => loop.close()), ...this.#running.values()]);
  }

  #stagger(begin: () => Promise<void>): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    void this.#oneAtATime(() => {
      resolve(begin());
      return Promise.race([promise.catch(() => {}), sleep(STAGGER_MS, undefined, { ref: false })]);
    });
    return promise;
  }

  #startAll(kind: string): void {
    this.#operations[kind]?.pending().then(
      (pending) => {
        for (const { subject, held, inMs } of pending) if (!held && inMs === 0) this.start(kind, subject);
      },
      (error) => logRetry(this.#log, kind, error),
    );
  }

  /** Hands the queue whatever nobody is working on, and returns the milliseconds after which to read again. */
  async #dispatch(kind: string, operation: Operation, queue: WakeQueue): Promise<number> {
    const pending = await operation.pending();
    const [now, earlier, deadlines] = [
      performance.now(),
      this.#deadlines.get(kind),
      new Map<string, number>(),
    ];
    this.#deadlines.set(kind, deadlines);
    let nextMs = SWEEP_MS;
    for (const { subject, held, inMs } of pending) {
      if (this.#running.has(`${kind} ${subject}`)) continue;
      if (held) nextMs = Math.min(nextMs, HOLDER_POLL_MS);
      if (held || inMs > SWEEP_MS) continue;
      const known = earlier?.get(subject) ?? Number.POSITIVE_INFINITY;
      const deadline = inMs > 0 ? now + inMs + QUEUE_TIMEOUT_MS : Math.min(known, now + QUEUE_TIMEOUT_MS);
      if (deadline <= now) {
        if (operation.queue) this.#log.info({ kind, subject }, "starting what the queue has not delivered");
        this.start(kind, subject);
        continue;
      }
      if (operation.queue && Math.abs(deadline - known) > SAME_TIME_MS)
        queue.wake(operation.queue, kind, subject, inMs);
      deadlines.set(subject, deadline);
      nextMs = Math.min(nextMs, deadline - now);
    }
    return nextMs;
  }
}

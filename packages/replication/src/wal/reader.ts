import { ident, type Lsn } from "@reshard/postgres";
import type { Stream } from "../stream.ts";
import { Condition } from "../time.ts";
import { readBacklog } from "./backlog.ts";
import type { Inflow, WalEvent } from "./inflow.ts";
import { LiveStream } from "./live.ts";
import { OVERHEAD } from "./tuple.ts";

/** How much memory may wait to be taken before the source is paused. */
const MAX_QUEUED = 4 * 1024 * 1024;

/** The source's stream from an LSN on, read ahead within a bound on memory. */
export class StreamReader {
  readonly #stop = new AbortController();
  readonly #changed: Condition;
  #acknowledged: Lsn;
  #queue: WalEvent[] = [];
  #queued = 0;
  #live: LiveStream | undefined;

  /** Only a consumer that `acknowledges` as it goes can be given a backlog in windows. */
  constructor(
    stream: Pick<Stream, "source" | "slot" | "signal">,
    from: Lsn,
    binary: boolean,
    { acknowledges = false } = {},
  ) {
    const signal = AbortSignal.any([stream.signal, this.#stop.signal]);
    signal.throwIfAborted();
    this.#acknowledged = from;
    this.#changed = new Condition(signal);
    const inflow: Inflow = {
      source: stream.source,
      slot: stream.slot,
      options: Object.entries({
        proto_version: "1",
        publication_names: ident(stream.slot),
        binary: String(binary),
        messages: "true",
      }),
      signal,
      push: (event, bytes) => {
        if (this.#queue.push(event) === 1) this.#changed.notify();
        this.#queued += OVERHEAD + bytes;
        return !this.isFull;
      },
      isTaken: () => this.#queue.length === 0,
      acknowledged: () => this.#acknowledged,
      until: (condition) => this.#changed.until(condition),
      fail: (error) => this.#stop.abort(error),
    };
    const start = async () => {
      this.#live = new LiveStream(inflow, acknowledges ? await readBacklog(inflow, from) : from);
    };
    start().catch(inflow.fail);
  }

  /** What the source may forget. The consumer raises it, and only to what is durable on the target. */
  get acknowledged(): Lsn {
    return this.#acknowledged;
  }

  set acknowledged(lsn: Lsn) {
    this.#acknowledged = lsn;
    if (!this.#live) this.#changed.notify();
  }

  /** All that has arrived, once there is something. */
  async take(): Promise<WalEvent[]> {
    await this.#changed.until(() => this.#queue.length > 0);
    const events = this.#queue;
    this.#queue = [];
    this.#queued = 0;
    this.#live?.resume();
    this.#changed.notify();
    return events;
  }

  get isFull(): boolean {
    return this.#queued > MAX_QUEUED;
  }

  /** More events are here, or a window is being read, which ends with a keepalive. */
  get isBehind(): boolean {
    return this.#queue.length > 0 || !this.#live;
  }

  acknowledge(): void {
    this.#live?.acknowledge();
  }

  [Symbol.dispose](): void {
    this.#stop.abort(new Error("the stream is closed"));
  }
}

import { ident, type Lsn } from "@reshard/postgres";
import type { NodeLink } from "../runtime/node-link.ts";
import type { Stream } from "../runtime/stream.ts";
import { Bell } from "../runtime/time.ts";
import { readBacklog } from "./backlog.ts";
import { LiveStream } from "./live.ts";
import type { Message } from "./pgoutput.ts";
import { OVERHEAD } from "./tuple.ts";

/** A keepalive says that every transaction whose commit starts before `lsn` has been sent. */
export type Event = Message | { kind: "keepalive"; lsn: Lsn };

/** What a source of events needs of the reader. */
export interface Inflow {
  source: NodeLink;
  slot: string;
  /** For pgoutput. */
  options: [name: string, value: string][];
  signal: AbortSignal;
  /** Answers whether there is room for more. */
  push(event: Event, bytes: number): boolean;
  isTaken(): boolean;
  acknowledged(): Lsn;
  until(condition: () => boolean): Promise<void>;
  fail(error: unknown): void;
}

/** How much memory may wait to be taken before the source is paused. */
const MAX_QUEUED = 4 * 1024 * 1024;

/** The source's stream from a position on, read ahead within a bound on memory. */
export class StreamReader {
  readonly #stop = new AbortController();
  readonly #bell: Bell;
  #acknowledged: Lsn;
  #queue: Event[] = [];
  #queued = 0;
  #live: LiveStream | undefined;

  /** Only a consumer that `acknowledges` as it goes can be given a backlog in windows. */
  constructor(stream: Stream, from: Lsn, binary: boolean, { acknowledges = false } = {}) {
    const signal = AbortSignal.any([stream.signal, this.#stop.signal]);
    signal.throwIfAborted();
    this.#acknowledged = from;
    this.#bell = new Bell(signal);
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
        if (this.#queue.push(event) === 1) this.#bell.ring();
        this.#queued += OVERHEAD + bytes;
        return !this.isFull;
      },
      isTaken: () => this.#queue.length === 0,
      acknowledged: () => this.#acknowledged,
      until: (condition) => this.#bell.until(condition),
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

  set acknowledged(position: Lsn) {
    this.#acknowledged = position;
    if (!this.#live) this.#bell.ring();
  }

  /** All that has arrived, once there is something. */
  async take(): Promise<Event[]> {
    await this.#bell.until(() => this.#queue.length > 0);
    const events = this.#queue;
    this.#queue = [];
    this.#queued = 0;
    this.#live?.resume();
    this.#bell.ring();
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

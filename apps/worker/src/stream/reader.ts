import type { Socket } from "node:net";
import {
  clientConfig,
  formatLsn,
  ident,
  type Lsn,
  literal,
  parseLsn,
  SESSION_SETUP,
} from "@reshard/postgres";
import type pg from "pg";
import { LogicalReplicationService } from "pg-logical-replication";
import { connectionLost } from "../runtime/faults.ts";
import type { Leg } from "../runtime/leg.ts";
import { backendOf } from "../runtime/node-link.ts";
import { Bell } from "../runtime/time.ts";
import { decode, type Message } from "./pgoutput.ts";

/** A keepalive says that every transaction that ends at or before `lsn` has been sent. */
export type Event = Message | { kind: "keepalive"; lsn: Lsn };

/** How much memory may wait to be taken before the socket is paused. */
const MAX_QUEUED = 8 * 1024 * 1024;
const ACKNOWLEDGE_EVERY_MS = 500;

/** Roughly the heap that a decoded field or message takes beyond its bytes. */
export const OVERHEAD = 120;

/** The giver's stream from a position on, read ahead within a bound on memory. */
export class StreamReader {
  /** What the giver may forget. The consumer raises it, and only to what is durable on the taker. */
  acknowledged: Lsn;
  readonly #service: LogicalReplicationService;
  readonly #stop = new AbortController();
  readonly #bell: Bell;
  #queue: Event[] = [];
  #queued = 0;
  #socket: Socket | undefined;

  constructor(leg: Leg, from: Lsn, binary: boolean) {
    const { giver, stream } = leg;
    const signal = AbortSignal.any([leg.signal, this.#stop.signal]);
    signal.throwIfAborted();
    this.acknowledged = from;
    this.#bell = new Bell(signal);
    // The library's own timer would acknowledge what has only been received.
    const service = new LogicalReplicationService(
      clientConfig(giver.address, giver.applicationName("stream")),
      {
        acknowledge: { auto: false, timeoutSeconds: 0 },
      },
    );
    this.#service = service;
    const fail = (error: unknown) => this.#stop.abort(error);
    service.on("error", fail);
    service.on("heartbeat", (lsn: string, _at: number, urgent: boolean) => {
      this.#push({ kind: "keepalive", lsn: parseLsn(lsn) }, OVERHEAD);
      if (urgent) this.acknowledge();
    });

    const start = async (client: pg.Client) => {
      const socket = client.connection.stream as Socket;
      const pid = backendOf(client);
      this.#socket = socket;
      giver.pulses.set(pid, () => (socket.isPaused() ? null : socket.bytesRead));
      signal.addEventListener("abort", () => giver.pulses.delete(pid));
      await client.query(SESSION_SETUP);
      const options = `proto_version '1', publication_names ${literal(ident(stream))}, binary '${binary}', messages 'true'`;
      await client.query(`START_REPLICATION SLOT ${ident(stream)} LOGICAL ${formatLsn(from)} (${options})`);
    };
    const parse = (message: Buffer) => {
      try {
        const event = decode(message);
        const fields = event?.kind === "row" ? (event.before?.length ?? 0) + (event.after?.length ?? 0) : 0;
        if (event) this.#push(event, message.length + OVERHEAD * (1 + fields));
      } catch (error) {
        fail(error);
      }
    };
    service
      .subscribe({ name: "pgoutput", options: {}, start, parse }, stream, formatLsn(from))
      .then(() => fail(connectionLost(`Node ${giver.name} ended the stream.`)), fail);

    // Asking for an answer keeps bytes flowing on a quiet stream, which is how a half-open one shows.
    const timer = setInterval(() => this.acknowledge(true), ACKNOWLEDGE_EVERY_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      service.stop().catch(() => {});
      this.#socket?.destroy();
    });
  }

  /** All that has arrived, once there is something. */
  async take(): Promise<Event[]> {
    await this.#bell.until(() => this.#queue.length > 0);
    const events = this.#queue;
    this.#queue = [];
    this.#queued = 0;
    this.#socket?.resume();
    return events;
  }

  get isFull(): boolean {
    return this.#queued > MAX_QUEUED;
  }

  acknowledge(askForAnswer = false): void {
    void this.#service.acknowledge(formatLsn(this.acknowledged), askForAnswer);
  }

  [Symbol.dispose](): void {
    this.#stop.abort(new Error("the stream is closed"));
  }

  #push(event: Event, weight: number): void {
    this.#queue.push(event);
    this.#queued += weight;
    if (this.isFull) this.#socket?.pause();
    this.#bell.ring();
  }
}

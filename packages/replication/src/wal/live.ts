import type { Socket } from "node:net";
import {
  backendPid,
  clientConfig,
  formatLsn,
  ident,
  type Lsn,
  literal,
  parseLsn,
  SESSION_SETUP,
  socketOf,
} from "@reshard/postgres";
import type pg from "pg";
import { LogicalReplicationService } from "pg-logical-replication";
import { connectionLost } from "../errors.ts";
import type { Inflow } from "./inflow.ts";
import { decode } from "./pgoutput.ts";

const ACKNOWLEDGE_EVERY_MS = 500;

/** The stream as a WAL sender gives it, from an LSN on. */
export class LiveStream {
  readonly #inflow: Inflow;
  readonly #service: LogicalReplicationService;
  #socket: Socket | undefined;

  constructor(inflow: Inflow, from: Lsn) {
    const { source, slot, signal, fail } = inflow;
    signal.throwIfAborted();
    this.#inflow = inflow;
    // The library's own timer would acknowledge what has only been received.
    const service = new LogicalReplicationService(
      clientConfig(source.address, source.applicationName("stream")),
      {
        acknowledge: { auto: false, timeoutSeconds: 0 },
      },
    );
    this.#service = service;
    service.on("error", fail);
    service.on("heartbeat", (lsn: string, _at: number, urgent: boolean) => {
      inflow.push({ kind: "keepalive", lsn: parseLsn(lsn) }, 0);
      if (urgent) this.acknowledge();
    });

    const start = async (client: pg.Client) => {
      const socket = socketOf(client);
      const pid = backendPid(client);
      this.#socket = socket;
      source.traffic.set(pid, () => (socket.isPaused() ? null : socket.bytesRead));
      signal.addEventListener("abort", () => source.traffic.delete(pid));
      await client.query(SESSION_SETUP);
      const options = inflow.options.map(([name, value]) => `${name} ${literal(value)}`);
      await client.query(`START_REPLICATION SLOT ${ident(slot)} LOGICAL ${formatLsn(from)} (${options})`);
    };
    const parse = (message: Buffer) => {
      try {
        // The library uses its buffer again.
        const event = decode(Buffer.from(message));
        if (event && !inflow.push(event, message.length)) this.#socket?.pause();
      } catch (error) {
        fail(error);
      }
    };
    service
      .subscribe({ name: "pgoutput", options: {}, start, parse }, slot, formatLsn(from))
      .then(() => fail(connectionLost(`Node ${source.name} ended the stream.`)), fail);

    // Asking for an answer keeps bytes flowing on a quiet stream, which is how a half-open one shows.
    const timer = setInterval(() => this.acknowledge(true), ACKNOWLEDGE_EVERY_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      service.stop().catch(() => {});
      this.#socket?.destroy();
    });
  }

  resume(): void {
    this.#socket?.resume();
  }

  acknowledge(askForAnswer = false): void {
    void this.#service.acknowledge(formatLsn(this.#inflow.acknowledged()), askForAnswer);
  }
}

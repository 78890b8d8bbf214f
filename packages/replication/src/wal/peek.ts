import type { Readable } from "node:stream";
import { backendPid, copyOut, formatLsn, type Lsn, literal, sqlState } from "@reshard/postgres";
import type pg from "pg";
import type { Inflow } from "./inflow.ts";
import { decode, type Message } from "./pgoutput.ts";

const COPY_HEADER = 19;
const ROW_HEADER = 6;

/**
 * The slot's messages up to an LSN, read through SQL without consuming them. The server decodes them
 * all and lets go of the slot before it sends the first.
 */
export class Peek {
  readonly #inflow: Inflow;
  readonly #client: pg.Client;
  readonly #output: Readable;
  #isReading = false;

  constructor(inflow: Inflow, client: pg.Client, end: Lsn, limit: number | null) {
    const { source, slot, options } = inflow;
    this.#inflow = inflow;
    this.#client = client;
    const count = source.traffic.get(backendPid(client));
    source.traffic.set(backendPid(client), () => (this.#isReading ? (count?.() ?? null) : null));
    const given = [literal(slot), literal(formatLsn(end)), String(limit), ...options.flat().map(literal)];
    // The application's own logical messages can be large, and a chunk lives as long as any row in it.
    this.#output = copyOut(
      client,
      `copy (select case get_byte(data, 0) when ascii('M') then 'M' else data end
             from pg_logical_slot_peek_binary_changes(${given})) to stdout (format binary)`,
    );
    // `read` throws the error.
    this.#output.on("error", () => {});
  }

  /** With a `limit`, it ends with the transaction that brings the messages to that many. */
  static async start(inflow: Inflow, end: Lsn, limit: number | null = null): Promise<Peek> {
    return new Peek(inflow, await inflow.source.open("backlog"), end, limit);
  }

  /** A run of messages at a time. Those that mean nothing to reshard are null. */
  async *read(): AsyncGenerator<(Message | null)[]> {
    let [pending, pendingSize, needed, at]: [Buffer[], number, number, number] = [[], 0, 0, COPY_HEADER];
    this.#isReading = true;
    for await (const chunk of this.#output) {
      pending.push(chunk);
      pendingSize += chunk.length;
      if (pendingSize < Math.max(needed, at)) continue;
      const bytes = Buffer.concat(pending);
      const messages: (Message | null)[] = [];
      for (;;) {
        needed = ROW_HEADER + (at + ROW_HEADER <= bytes.length ? bytes.readUInt32BE(at + 2) : 0);
        if (at + needed > bytes.length) break;
        messages.push(decode(bytes, at + ROW_HEADER, at + needed));
        at += needed;
      }
      [pending, pendingSize, at] = [[bytes.subarray(at)], bytes.length - at, 0];
      this.#isReading = false;
      yield messages;
      this.#isReading = true;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // A server reports an error before it lets go of the slot.
    if (sqlState(this.#output.errored)) await this.#client.query("select").catch(() => {});
    this.#inflow.source.close(this.#client);
  }
}

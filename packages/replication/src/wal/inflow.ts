import type { Lsn } from "@reshard/postgres";
import type { NodeLink } from "../link/node-link.ts";
import type { Message } from "./pgoutput.ts";
/** A keepalive says that every transaction whose commit starts before `lsn` has been sent. */
export type WalEvent = Message | { kind: "keepalive"; lsn: Lsn };

/** What the two ways to read a slot, by a WAL sender and through SQL, need of the reader that queues their events. */
export interface Inflow {
  source: NodeLink;
  slot: string;
  /** For pgoutput. */
  options: [name: string, value: string][];
  signal: AbortSignal;
  /** Answers whether there is room for more. */
  push(event: WalEvent, bytes: number): boolean;
  isTaken(): boolean;
  acknowledged(): Lsn;
  until(condition: () => boolean): Promise<void>;
  fail(error: unknown): void;
}

import { formatLsn, type Lsn, literal, parseLsn, sqlState } from "@reshard/postgres";
import type pg from "pg";
import { copyOut } from "../rows/copy-out.ts";
import { backendOf } from "../runtime/node-link.ts";
import { decode } from "./pgoutput.ts";
import type { Inflow } from "./reader.ts";
import { nextWindow, type SlotState } from "./window.ts";

/** temp_file_limit, and a full disk. Both come before the first row. */
const NO_ROOM_TO_SPOOL = ["53400", "53100"];
const COPY_HEADER = 19;
const ROW_HEADER = 6;

/**
 * Reads a long backlog through SQL, and returns the position from which to stream. A WAL sender makes a
 * system call for each message, which on small transactions is most of its work.
 */
export async function readBacklog(inflow: Inflow, from: Lsn): Promise<Lsn> {
  const { giver, slot } = inflow;
  for (let position = from; ; ) {
    const state = await readSlot(inflow);
    const window = state && nextWindow(state, position);
    if (!window) return position;
    const { start, end } = window;

    // A peek starts where the slot stands, and the slot may pass only what is durable on the taker.
    await inflow.until(() => inflow.acknowledged() >= position);
    const client = await giver.open("backlog");
    try {
      if (start > state.confirmed)
        await client.query("select pg_replication_slot_advance($1, $2)", [slot, formatLsn(start)]);
      position = await readWindow(inflow, client, end);
    } catch (error) {
      if (NO_ROOM_TO_SPOOL.includes(sqlState(error) ?? "")) return position;
      throw error;
    } finally {
      giver.close(client);
    }
    inflow.push({ kind: "keepalive", lsn: position }, 0);
    if (end === state.head) return position;
  }
}

/** Null for a slot that is gone or lost, which is for the WAL sender to report. */
async function readSlot({ giver, slot }: Inflow): Promise<SlotState | null> {
  const [row] = await giver.rows<Record<keyof SlotState, string>>(
    `select current_setting('server_version_num') as version, pg_current_wal_flush_lsn() as head,
            confirmed_flush_lsn as confirmed, restart_lsn as restart
     from pg_replication_slots where slot_name = ${literal(slot)} and restart_lsn is not null`,
  );
  if (!row) return null;
  const { version, head, confirmed, restart } = row;
  return {
    version: Number(version),
    head: parseLsn(head),
    confirmed: parseLsn(confirmed),
    restart: parseLsn(restart),
  };
}

/** The server reads on to the end of the record that holds `end`, so the position returned may be past it. */
async function readWindow(inflow: Inflow, client: pg.Client, end: Lsn): Promise<Lsn> {
  const { giver, slot, options } = inflow;
  let [position, isWaiting] = [end, false];
  const pulse = giver.pulses.get(backendOf(client));
  giver.pulses.set(backendOf(client), () => (isWaiting ? null : (pulse?.() ?? null)));

  const peek = [slot, formatLsn(end)].map(literal).concat("null", options.flat().map(literal));
  // The application's own logical messages can be large, and a chunk lives as long as any row in it.
  const output = copyOut(
    client,
    `copy (select data from pg_logical_slot_peek_binary_changes(${peek}) where get_byte(data, 0) <> ascii('M'))
     to stdout (format binary)`,
  );
  let [pending, pendingSize, needed, at]: [Buffer[], number, number, number] = [[], 0, 0, COPY_HEADER];
  for await (const chunk of output) {
    pending.push(chunk);
    pendingSize += chunk.length;
    if (pendingSize < Math.max(needed, at)) continue;
    const bytes = pending.length > 1 ? Buffer.concat(pending) : (chunk as Buffer);

    for (;;) {
      needed = ROW_HEADER + (at + ROW_HEADER <= bytes.length ? bytes.readUInt32BE(at + 2) : 0);
      if (at + needed > bytes.length) break;
      const event = decode(bytes, at + ROW_HEADER, at + needed);
      if (event?.kind === "commit" && event.lsn > position) position = event.lsn;
      if (event) inflow.push(event, needed);
      at += needed;
    }
    [pending, pendingSize, at] = [[bytes.subarray(at)], bytes.length - at, 0];
    isWaiting = true;
    // The rest waits as bytes, which cost the collector nothing.
    await inflow.until(inflow.isTaken);
    isWaiting = false;
  }
  return position;
}

import { formatLsn, type Lsn, literal, parseLsn, sqlState } from "@reshard/postgres";
import type { Inflow } from "./inflow.ts";
import { Peek } from "./peek.ts";
import type { Message } from "./pgoutput.ts";

/** temp_file_limit, and a full disk. Both come before the first row. */
const NO_ROOM_TO_SPOOL = ["53400", "53100"];
/** The messages that the target is given to work on while the server decodes the rest of a window. */
const HEAD_START = 240_000;
/** After this many commits the transactions are known to be small, so a peek at the whole window repeats little. */
const MANY_COMMITS = 1000;

/**
 * Reads a long backlog through SQL, and returns the LSN from which to stream. A WAL sender makes a
 * system call for each message, which on small transactions is most of its work.
 */
export async function readBacklog(inflow: Inflow, from: Lsn): Promise<Lsn> {
  const cursor = { lsn: from };
  for (;;) {
    const state = await readSlot(inflow);
    const window = state && nextWindow(state, cursor.lsn);
    if (!window) return cursor.lsn;

    // A peek starts where the slot stands, and the slot may pass only what is durable on the target.
    await inflow.until(() => inflow.acknowledged() >= cursor.lsn);
    if (window.start > state.confirmed)
      await inflow.source.rows("select pg_replication_slot_advance($1, $2)", [
        inflow.slot,
        formatLsn(window.start),
      ]);
    try {
      await readWindow(inflow, cursor, window.end);
    } catch (error) {
      if (NO_ROOM_TO_SPOOL.includes(sqlState(error) ?? "")) return cursor.lsn;
      throw error;
    }
    inflow.push({ kind: "keepalive", lsn: cursor.lsn }, 0);
    if (cursor.lsn >= state.head) return cursor.lsn;
  }
}

/** Null for a slot that is gone or lost, which is for the WAL sender to report. */
async function readSlot({ source, slot }: Inflow): Promise<SlotState | null> {
  const [row] = await source.rows<Record<keyof SlotState, string>>(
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

/** Raises the cursor as it goes. A window of large transactions may be left for the next to finish. */
async function readWindow(inflow: Inflow, cursor: { lsn: Lsn }, end: Lsn): Promise<void> {
  let [messages, commits, isRepeat] = [0, 0, false];
  async function deliver(run: (Message | null)[]) {
    for (const message of run) {
      if (message?.kind === "begin") isRepeat = message.lsn < cursor.lsn;
      if (!message || isRepeat) continue;
      inflow.push(message, 0);
      if (message.kind !== "commit") continue;
      cursor.lsn = message.lsn;
      commits++;
    }
    messages += run.length;
    // Unread messages stay undecoded meanwhile, so they cost the garbage collector nothing.
    await inflow.until(inflow.isTaken);
  }

  await using peeks = new AsyncDisposableStack();
  let whole: Peek | undefined;
  for await (const run of peeks.use(await Peek.start(inflow, end, HEAD_START)).read()) {
    await deliver(run);
    if (commits >= MANY_COMMITS) whole ??= peeks.use(await Peek.start(inflow, end));
  }
  // Messages outside transactions count toward the limit, and the next window would meet the same ones.
  if (commits === 0 && messages >= HEAD_START) whole = peeks.use(await Peek.start(inflow, end));
  if (whole) {
    // Otherwise the consumer would keep its last batch open for more.
    inflow.push({ kind: "keepalive", lsn: cursor.lsn }, 0);
    for await (const run of whole.read()) await deliver(run);
  } else if (messages >= HEAD_START) return;
  // The server reads on to the end of the record that holds `end`, so a commit may have ended past it.
  if (end > cursor.lsn) cursor.lsn = end;
}

const MB = 1024n * 1024n;
/** In bytes of WAL. Each window has to be found anew, and the server spools its changes in a temporary file. */
const WINDOW = { least: 16n * MB, most: 512n * MB };
/** Every window is decoded from the slot's restart point, which one long transaction holds back for all of them. */
const MOST_REREAD = 2n * WINDOW.most;
/** Before these releases, advancing a slot lets vacuum remove catalog rows that it still needs. */
const ADVANCES_SAFELY: Record<number, number> = { 15: 150013, 16: 160009, 17: 170005 };

interface SlotState {
  /** As in `server_version_num`. */
  version: number;
  head: Lsn;
  confirmed: Lsn;
  restart: Lsn;
}

/** The stretch of WAL to read next through SQL, or null if a WAL sender should take over. */
export function nextWindow({ version, head, confirmed, restart }: SlotState, lsn: Lsn) {
  if (version < (ADVANCES_SAFELY[Math.floor(version / 10_000)] ?? 0)) return null;
  const start = lsn > confirmed ? lsn : confirmed;
  if (head - start < WINDOW.least || confirmed - restart > MOST_REREAD) return null;
  return { start, end: head - start > WINDOW.most ? start + WINDOW.most : head };
}

import type { Lsn } from "@reshard/postgres";

const MB = 1024n * 1024n;
/** In bytes of WAL. Each window has to be found anew, and the server spools its changes in a temporary file. */
const WINDOW = { least: 16n * MB, most: 512n * MB };
/** Every window is decoded from the slot's restart point, which one long transaction holds back for all of them. */
const MOST_REREAD = 2n * WINDOW.most;
/** Before these releases, advancing a slot lets vacuum remove catalog rows that it still needs. */
const ADVANCES_SAFELY: Record<number, number> = { 15: 150013, 16: 160009, 17: 170005 };

export interface SlotState {
  /** As in `server_version_num`. */
  version: number;
  head: Lsn;
  confirmed: Lsn;
  restart: Lsn;
}

/** The stretch of the log to read next through SQL, or null if a WAL sender should take over. */
export function nextWindow({ version, head, confirmed, restart }: SlotState, position: Lsn) {
  if (version < (ADVANCES_SAFELY[Math.floor(version / 10_000)] ?? 0)) return null;
  const start = position > confirmed ? position : confirmed;
  if (head - start < WINDOW.least || confirmed - restart > MOST_REREAD) return null;
  return { start, end: head - start > WINDOW.most ? start + WINDOW.most : head };
}

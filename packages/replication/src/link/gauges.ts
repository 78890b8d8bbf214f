import { readStandbys, readUsedBytes, type Standby } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import type { NodeLink } from "./node-link.ts";

const FRESH_MS = 200;
/** A standby that stays behind would otherwise make the history grow for as long as the copy lasts. */
const MAX_SAMPLES = 2000;
const SPACE_FRESH_MS = 1000;
/** Measuring a big server's files takes at most one part in this many of the time. */
const SPACE_BACKOFF = 20;

/** The slots that hold WAL, the fullest first. */
const SLOTS = `select slot_name as name, active, (pg_current_wal_lsn() - restart_lsn)::float8 as bytes
  from pg_replication_slots where restart_lsn is not null and not temporary order by 3 desc`;

/** Reads again only when the last reading is older than `freshMs`, and older than `backoff` times what it took. */
function cached<T>(read: () => Promise<T>, freshMs: number, backoff = 0): () => Promise<T> {
  let [last, staleAt]: [Promise<T> | undefined, number] = [undefined, 0];
  return () => {
    const started = performance.now();
    if (last && started < staleAt) return last;
    staleAt = Number.POSITIVE_INFINITY;
    last = read().finally(() => {
      staleAt = performance.now() + Math.max(freshMs, (performance.now() - started) * backoff);
    });
    return last;
  };
}

/** What the brakes need to know of one node, read only when they ask. */
export function gaugesOf(node: NodeLink) {
  let lastHead: Lsn = 0n;
  /** Which LSN the node had reached at which time, back to the oldest that a standby still lacks. */
  let history: { at: number; head: Lsn }[] = [];

  /** The server's own figure stands still while a standby is silent, so lag is also measured here. */
  async function readLags() {
    const { ignoreStandbys } = node.supervisor.limits;
    const { head, standbys } = await node.use((client) => readStandbys(client, ignoreStandbys));
    const at = performance.now();
    if (head > lastHead || history.length === 0) history.push({ at, head });
    lastHead = head;
    const lagOf = ({ replayed, replayLagMs }: Standby) => {
      const lacked = history.find((sample) => sample.head > replayed);
      return lacked ? Math.max(at - lacked.at, replayLagMs) : 0;
    };
    const seen = standbys.filter(({ hidden }) => !hidden);
    history = history.filter((sample) => seen.some(({ replayed }) => sample.head > replayed));
    if (history.length > MAX_SAMPLES) history = history.filter((_, i) => i % 2 === 0);
    return seen.map((standby) => ({ standby, lagMs: lagOf(standby) }));
  }

  /** Null unless the operator has given the node's capacity. */
  async function readFreeBytes() {
    const { capacity } = await node.supervisor.nodeOf(node.name);
    return capacity === null ? null : Number(capacity) - (await node.use(readUsedBytes));
  }

  return {
    /** How far the node's WAL was at the last reading of `lags`. */
    head: () => lastHead,
    lags: cached(readLags, FRESH_MS),
    slots: cached(() => node.rows<{ name: string; active: boolean; bytes: number }>(SLOTS), FRESH_MS),
    freeBytes: cached(readFreeBytes, SPACE_FRESH_MS, SPACE_BACKOFF),
  };
}

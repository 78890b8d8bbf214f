import { readStandbys, readUsedBytes, type Standby } from "@reshard/node";
import { type Lsn, rows } from "@reshard/postgres";
import type { NodeLink } from "./node-link.ts";

const FRESH_MS = 200;
/** A standby that stays behind would otherwise make the history grow for as long as the copy lasts. */
const MAX_SAMPLES = 2000;
const SPACE_FRESH_MS = 1000;
/** Measuring a big server's files takes at most one part in this many of the time. */
const SPACE_BACKOFF = 20;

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
export class Gauges {
  /** How far the node's WAL was at the last reading. */
  head: Lsn = 0n;
  readonly #node: NodeLink;
  /** Which LSN the node had reached at which time, back to the oldest that a standby still lacks. */
  #history: { at: number; head: Lsn }[] = [];

  constructor(node: NodeLink) {
    this.#node = node;
  }

  /** The server's own figure stands still while a standby is silent, so lag is also measured here. */
  readonly lags = cached(async () => {
    const { ignoreStandbys } = this.#node.supervisor.limits;
    const { head, standbys } = await this.#node.use((client) => readStandbys(client, ignoreStandbys));
    const at = performance.now();
    if (head > this.head || this.#history.length === 0) this.#history.push({ at, head });
    this.head = head;
    const lagOf = ({ replayed, replayLagMs }: Standby) => {
      const lacked = this.#history.find((sample) => sample.head > replayed);
      return lacked ? Math.max(at - lacked.at, replayLagMs) : 0;
    };
    const seen = standbys.filter(({ hidden }) => !hidden);
    this.#history = this.#history.filter((sample) => seen.some(({ replayed }) => sample.head > replayed));
    if (this.#history.length > MAX_SAMPLES) this.#history = this.#history.filter((_, i) => i % 2 === 0);
    return seen.map((standby) => ({ standby, lagMs: lagOf(standby) }));
  }, FRESH_MS);

  /** The slots that hold WAL, the fullest first. */
  readonly slots = cached(
    () =>
      this.#node.use((client) =>
        rows<{ name: string; active: boolean; bytes: number }>(
          client,
          `select slot_name as name, active, (pg_current_wal_lsn() - restart_lsn)::float8 as bytes
           from pg_replication_slots where restart_lsn is not null and not temporary order by 3 desc`,
        ),
      ),
    FRESH_MS,
  );

  /** Null unless the operator has given the node's capacity. */
  readonly freeBytes = cached(
    async () => {
      const { capacity } = await this.#node.supervisor.nodeOf(this.#node.name);
      return capacity === null ? null : Number(capacity) - (await this.#node.use(readUsedBytes));
    },
    SPACE_FRESH_MS,
    SPACE_BACKOFF,
  );
}

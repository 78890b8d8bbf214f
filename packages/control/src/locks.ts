import { ReshardError } from "@reshard/shardmap";
import { CHANNEL, type Topic } from "./changes.ts";
import type { Database } from "./database.ts";

/** What a lock is held for. Other processes read the index in pg_locks, so add only at the end. */
const PURPOSES = [
  "a change in the control database",
  "a keyspace's registration",
  "a keyspace's removal",
  "a change of layout",
  "a change of routing",
  "a change of home",
  "an unfinished change of routing or of home",
  "the start of a move",
  "the upkeep of reference feeds",
  "the doctor's repairs",
  "a claim",
  "a node's removal",
  "a change of region",
] as const;
type Purpose = (typeof PURPOSES)[number];

export type Subject = "fleet" | `${"keyspace" | "node" | "the region of"} ${string}`;

export interface LockRequest {
  on: Subject;
  purpose: Purpose;
  shared?: boolean;
  waitMs?: number | undefined;
  /** Ends the wait for the lock. */
  signal?: AbortSignal | undefined;
}

/** Longer than a frozen process keeps its locks. */
const WAIT_MS = 30_000;
/** An unlock is announced, but a holder's death is not. */
const POLL_MS = 200;

// A lock's purpose is shown to other processes by a second, shared lock on the key's hash and the purpose's index.
const tryLockSql = (mode: string) =>
  `select pg_advisory_lock_shared(hashtext($1), $2) where pg_try_advisory_lock${mode}(hashtextextended($1, 0))`;
const unlockSql = (mode: string) =>
  `select pg_advisory_unlock${mode}(hashtextextended($1, 0)), pg_advisory_unlock_shared(hashtext($1), $2),
          pg_notify('${CHANNEL}', $3)`;
const payload = (topic: Topic, subject: Subject) => `${topic} ${subject}`;

type Holder = { key: string; pid: number; label: number | null; address: string | null };

const HOLDERS = `
  with granted as (
    select * from pg_locks where locktype = 'advisory' and granted
      and database = (select oid from pg_database where datname = current_database()))
  select key, held.pid, label.objid::integer as label, host(client_addr) as address
  from unnest($1::text[]) key
  join granted held on held.objsubid = 1
    and (held.classid::bigint << 32 | held.objid::bigint) = hashtextextended(key, 0)
  left join granted label on label.objsubid = 2 and label.pid = held.pid and label.classid = hashtext(key)::oid
  left join pg_stat_activity a on a.pid = held.pid`;

const keyOf = (subject: Subject) => `reshard ${subject}`;
/** Shards that wait for a claim take no writes. So it does not wait for slow work, but has the holder give way. */
const isUrgent = ({ purpose }: LockRequest) => purpose === "a claim";
const conflict = (a: LockRequest, b: LockRequest) => a.on === b.on && !(a.shared && b.shared);

/**
 * Advisory locks in the control database. None is reentrant. Take them in this order, which rules out deadlocks:
 *
 * 1. `the region of <node>`: shared by a claim, so that it gives no shard to a node that has just left the region.
 * 2. `node <name>`: shared by work that may give a node its first shards outside a move, and exclusive for its
 *    removal. A change of URL takes no such lock: it cuts short the work on the old server instead.
 * 3. `keyspace <name>`: one change at a time of a keyspace's existence, layout, routing, home and feeds, and no new
 *    move during one. It is held across work on the nodes.
 * 4. `fleet`: held only for a few statements in the control database, and never while a node is asked. Under it,
 *    names and databases of nodes stay distinct, every map gets every node's address, a node that has shards, moves
 *    or a reservation is neither removed nor put in the wrong region, and plans start, are commanded and launch
 *    their moves one at a time. Slow work checks again, under it, what it assumed of the nodes.
 *
 * That a schema belongs to one keyspace is checked by each node, in the transaction that records the keyspace.
 *
 * All of a process's locks are on its `Session`, and a waiter does not block it, so it uses up no connection.
 */
export class Locks {
  readonly #db: Database;
  /** A session is granted a lock that it has already, so this process's own holders are kept apart here. */
  readonly #held = new Set<LockRequest>();

  constructor(db: Database) {
    this.#db = db;
  }

  /**
   * Runs `use` with the lock. Its signal aborts if the lock is lost, after which another process may have it, or if a
   * claim wants it.
   */
  async hold<T>(request: LockRequest, use: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { on, waitMs = WAIT_MS, signal = new AbortController().signal } = request;
    const deadline = performance.now() + waitMs;
    using unlocks = this.#db.changes.watch(["unlocked"], on);
    for (;;) {
      signal.throwIfAborted();
      await using lock = await this.#tryLock({ ...request });
      if (lock) return await use(lock.signal);
      if (performance.now() >= deadline) throw await this.#timeout(on, waitMs);
      if (isUrgent(request))
        await this.#db.session.query("select pg_notify($1, $2)", [CHANNEL, payload("wanted", on)]);
      await unlocks.next(signal, POLL_MS);
    }
  }

  /** What each of the subjects that are locked now is locked for, by any process. */
  async holders<S extends Subject>(subjects: S[]): Promise<Map<S, string>> {
    const found = new Map(
      (await this.#db.session.query<Holder>(HOLDERS, [subjects.map(keyOf)])).map((row) => [row.key, row]),
    );
    return new Map(
      subjects.flatMap((subject): [S, string][] => {
        const holder = found.get(keyOf(subject));
        if (!holder) return [];
        const purpose = PURPOSES[holder.label ?? -1] ?? "another program";
        const from = holder.address ? `, from ${holder.address}` : "";
        return [[subject, `${purpose} (pid ${holder.pid} in the control database${from})`]];
      }),
    );
  }

  async #tryLock(request: LockRequest): Promise<(AsyncDisposable & { signal: AbortSignal }) | undefined> {
    if (this.#held.values().some((other) => conflict(other, request))) return undefined;
    const { on, purpose, shared } = request;
    const { session, changes } = this.#db;
    const [lock, mode] = [[keyOf(on), PURPOSES.indexOf(purpose)], shared ? "_shared" : ""];
    this.#held.add(request);
    let granted = false;
    try {
      granted = (await session.query(tryLockSql(mode), lock)).length > 0;
    } finally {
      if (!granted) this.#held.delete(request);
    }
    if (!granted) return undefined;

    const preempted = new AbortController();
    const giveWay = changes.on(["wanted"], on, () => {
      if (shared || isUrgent(request)) return;
      const message = `A claim of shards needs the lock on ${on}, which cut short ${purpose}`;
      preempted.abort(new ReshardError("interrupted", message));
    });
    return {
      signal: AbortSignal.any([session.lost, preempted.signal]),
      [Symbol.asyncDispose]: async () => {
        giveWay[Symbol.dispose]();
        // The session runs statements in order, so the next try in this process comes after the unlock.
        this.#held.delete(request);
        // If unlocking fails, the lock has gone with the session.
        await session.query(unlockSql(mode), [...lock, payload("unlocked", on)]).catch(() => {});
      },
    };
  }

  async #timeout(on: Subject, waitMs: number): Promise<ReshardError> {
    const holder = (await this.holders([on])).get(on) ?? "other requests";
    return new ReshardError(
      "lock-timeout",
      `The lock on ${on === "fleet" ? "the fleet" : on} is held for ${holder}, and was not free within ${waitMs / 1000} s`,
    );
  }
}

import { once } from "node:events";
import {
  type Carried,
  emitMarker,
  giveShards,
  NOTHING_CARRIED,
  openShardsSql,
  readRehearsalLoad,
} from "@reshard/node";
import {
  backendPid,
  compareFingerprint,
  formatLsn,
  ident,
  isLockTimeout,
  type Lsn,
  one,
} from "@reshard/postgres";
import {
  type Applier,
  connectionLost,
  type PreparedTables,
  schemaChanged,
  within,
} from "@reshard/replication";
import type pg from "pg";
import type { Retirement } from "../../layout/layout.ts";
import type { MoveStream } from "../../runtime/stream.ts";
import { CatalogHold, isCatalogConflict } from "./catalog-hold.ts";
import { DdlCheck } from "./ddl-check.ts";
import { readyPublications } from "./publications.ts";
import { StandbyGuard } from "./standbys.ts";
import type { MaterializedViews } from "./views.ts";

/** Shares of the pause budget. The worker gives up first; the database ends the pause if it does not. */
const WORKER_SHARE = 0.75;
const DATABASE_SHARE = 0.9;
/** Past the commit point nobody can write until the target opens, so a silent connection is soon given up for a new one. */
const HANDOVER_GRACE_MS = 1500;
/** Catalog lookups go by index whatever the statistics say, and the plans of the rehearsal are kept. */
const FIXED_PLANS = "set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off";

/** This try cannot go on, and has changed nothing. */
class NotNow extends Error {}

/** Wraps the pause in more work that counts against the same budget. false gives the try up. */
export type AroundPause = (pause: () => Promise<void>, deadline: number) => Promise<boolean>;

interface Sessions {
  /** On the source: the one transaction whose COMMIT is the commit point. */
  main: pg.Client;
  /** On the source: ends that transaction at the budget. */
  timekeeper: pg.Client;
  /** On the source: emits the marker. */
  side: pg.Client;
  /** On the target. */
  opener: pg.Client;
  /** On the source, if whole schemas move: the `CatalogHold`. */
  holder: pg.Client | undefined;
}

interface Parts {
  shape: PreparedTables;
  applier: Applier;
  retirement: Retirement;
  views: MaterializedViews;
}

/** The pause itself, on sessions that are opened and warmed beforehand. */
export class Handover {
  readonly #stream: MoveStream;
  readonly #shape: PreparedTables;
  readonly #applier: Applier;
  readonly #retirement: Retirement;
  readonly #views: MaterializedViews;
  readonly #sessions: Sessions;
  readonly #standbys: StandbyGuard;
  readonly #hold: CatalogHold | undefined;
  readonly #ddl: DdlCheck;
  #leavePublications = "";
  /** How long the work after the last chance to give up takes, by the rehearsal. */
  #committingMs = 0;
  #holdXid: string | undefined;
  #marker: Lsn = 0n;
  #sequences = NOTHING_CARRIED.sequences;

  constructor(stream: MoveStream, { shape, applier, retirement, views }: Parts, sessions: Sessions) {
    this.#stream = stream;
    this.#shape = shape;
    this.#applier = applier;
    this.#retirement = retirement;
    this.#views = views;
    this.#sessions = sessions;
    this.#standbys = new StandbyGuard(stream);
    this.#hold = sessions.holder && new CatalogHold(stream, sessions.holder);
    this.#ddl = new DdlCheck(sessions.main, sessions.holder, retirement, shape.fingerprint);
  }

  static async open(stream: MoveStream, parts: Parts): Promise<Handover> {
    const { source, target, attempt } = stream;
    const [main, timekeeper, side, opener, holder] = await Promise.all([
      source.borrow(),
      source.borrow(),
      source.borrow(),
      target.borrow(),
      attempt.layout.sharesTables ? undefined : source.borrow(),
    ]);
    return new Handover(stream, parts, { main, timekeeper, side, opener, holder });
  }

  /**
   * Opens the target and rolls that back. There is no way back after the commit point, so it must be known to work, and
   * in time. Returns the least pause budget that would do, in milliseconds.
   */
  async rehearse(): Promise<number> {
    const { source, move } = this.#stream;
    const { main, opener } = this.#sessions;
    const { subject, fingerprint } = this.#shape;
    await this.#standbys.catchUp();
    const [leave, load] = await Promise.all([
      readyPublications(this.#stream, this.#shape),
      this.#hold ? readRehearsalLoad(opener, move) : NOTHING_CARRIED,
      opener.query("set plan_cache_mode = force_generic_plan"),
      main.query(`begin; ${source.guard}; ${FIXED_PLANS}`),
    ]);
    this.#leavePublications = leave;
    const [openingMs, lookingMs] = await Promise.all([
      timed(opener.query(`begin; ${this.#openSql(load)}; rollback`)),
      timed(compareFingerprint(main, subject, fingerprint)).finally(() => main.query("rollback")),
    ]);
    // The source's commit changes as many rows as the opening does.
    this.#committingMs = 2 * openingMs;
    return (lookingMs + this.#committingMs) / WORKER_SHARE;
  }

  /** Returns the length of the pause, or null if the source is surely still the owner. On an error that is unknown. */
  async try(patienceMs: number, around?: AroundPause): Promise<number | null> {
    const { attempt, move, direction, source, target, lease } = this.#stream;
    const { main, opener } = this.#sessions;
    await using timekeeping = new AsyncDisposableStack();
    let pausedAt: number;
    try {
      const started = await this.#begin(patienceMs);
      timekeeping.defer(await this.#boundPause(started));
      pausedAt = performance.now();
      const { maxPauseMs } = move.options;
      const deadline = pausedAt + Math.min(maxPauseMs * WORKER_SHARE, maxPauseMs - this.#committingMs);
      if (!around) await this.#pause(deadline);
      else if (!(await around(() => this.#pause(deadline), deadline))) throw new NotNow();
    } catch (error) {
      await main.query("rollback");
      await this.#hold?.giveUp();
      if (error instanceof NotNow || isLockTimeout(error)) return null;
      throw error;
    }
    // Other shards' changes go on arriving, which the opened target would refuse. And what watches
    // the source would take the commit point for DDL. Closing their sessions can wait until after the pause.
    this.#applier.holdAt(0n);
    this.#stream.ignoreBackground();
    const silence = () => attempt.end(connectionLost("A node did not answer during the handover."));
    using _overdue = setTimeout(silence, move.options.maxPauseMs + HANDOVER_GRACE_MS);
    // Shared tables stay on the source, so DDL on them is no more lost now than a moment later.
    const lastCheck = this.#hold ? this.#ddl.recheckSql(this.#holdXid) : "";
    const gift = { marker: this.#marker, sequences: this.#sequences, lastCheck };
    await giveShards(main, move, direction, target, gift).catch(async (error) => {
      if (!isLockTimeout(error)) throw error;
      await main.query("rollback");
      throw schemaChanged();
    });
    const [enums = NOTHING_CARRIED.enums] = await Promise.all([
      this.#hold?.finish(),
      this.#standbys.spreadCommitPoint(main),
    ]);
    // Writers need not wait for the disk here, as each one's own commit covers the opening. So does the marker's.
    const { opened } = await one<{ opened: string }>(
      opener,
      `set local synchronous_commit = off; ${this.#openSql({ sequences: this.#sequences, enums })}`,
    );
    const pauseMs = performance.now() - pausedAt;
    await emitMarker(opener);
    lease.noteHandover(direction, {
      from: { node: source.name, timeline: source.timeline, lsn: formatLsn(this.#marker) },
      to: { node: target.name, timeline: target.timeline, lsn: opened },
    });
    return pauseMs;
  }

  [Symbol.dispose](): void {
    const { opener, ...onSource } = this.#sessions;
    for (const client of Object.values(onSource)) if (client) this.#stream.source.close(client);
    this.#stream.target.close(opener);
  }

  /** Shuts out DDL and retires the source's copy, none of which a writer can feel yet. Returns the transaction's start. */
  async #begin(patienceMs: number): Promise<string> {
    const { source, move } = this.#stream;
    const { main } = this.#sessions;
    const tables = this.#shape.allTables.map(({ schema, name }) => `only ${ident(schema, name)}`);
    const timeouts = `set local lock_timeout = ${patienceMs};
      set local idle_in_transaction_session_timeout = ${Math.max(move.options.maxPauseMs, 1000)}`;
    const [{ started }, holdXid] = await Promise.all([
      one<{ started: string }>(
        main,
        `begin; ${source.guard}; ${timeouts}; ${FIXED_PLANS};
         ${tables.length > 0 ? `lock table ${tables} in share update exclusive mode` : ""};
         ${this.#leavePublications};
         ${this.#retirement.sql};
         select now()::text as started`,
      ),
      this.#hold
        ?.holdCatalogRows(timeouts)
        .catch((error) => Promise.reject(isCatalogConflict(error) ? new NotNow() : error)),
    ]);
    this.#holdXid = holdXid;
    // The pause looks again. DDL that is found here costs the writers nothing.
    await this.#confirmNoDdl();
    if (!(await this.#views.areCurrent(main)) || !(await this.#retirement.isUnchanged(main)))
      throw new NotNow();
    return started;
  }

  /** Returns once the database is counting, with the way to call it off. */
  async #boundPause(started: string): Promise<() => Promise<void>> {
    const { main, timekeeper, side } = this.#sessions;
    const counting = once(timekeeper, "notice");
    const budget = this.#stream.move.options.maxPauseMs * DATABASE_SHARE;
    const ended = timekeeper.query("select reshard.bound_pause($1, $2, $3)", [
      backendPid(main),
      started,
      budget,
    ]);
    await Promise.race([counting, ended]);
    return async () => {
      // It can end no later transaction, so calling it off only saves time, and may fail.
      await Promise.allSettled([side.query("select pg_cancel_backend($1)", [backendPid(timekeeper)]), ended]);
    };
  }

  /** Takes the gate, and waits until the target and its standbys durably have every write. */
  async #pause(deadline: number): Promise<void> {
    const { main, side, opener } = this.#sessions;
    await main.query(`select pg_advisory_xact_lock(reshard.gate_class(), ${this.#stream.names.gate})`);
    const applied = emitMarker(side).then(async (marker) => {
      await this.#applier.reach(marker);
      // A try that was given up must not use the sessions of the next.
      if (performance.now() > deadline || !(await this.#standbys.secure(side, opener, marker, deadline)))
        throw new NotNow();
      return marker;
    });
    const ready = Promise.all([applied, this.#hold?.holdSequences(deadline - performance.now())]);
    const [[marker, sequences]] = await Promise.all([
      within(deadline - performance.now(), ready, () => new NotNow()),
      this.#confirmNoDdl(),
    ]);
    [this.#marker, this.#sequences] = [marker, sequences ?? NOTHING_CARRIED.sequences];
    if (performance.now() > deadline) throw new NotNow();
  }

  async #confirmNoDdl(): Promise<void> {
    if (await this.#ddl.isUnderWay(this.#holdXid)) throw new NotNow();
  }

  #openSql(carried: Carried): string {
    const { move, direction, target } = this.#stream;
    return openShardsSql(move, direction, target.name, carried);
  }
}

/** Call it as the work starts. */
async function timed(work: Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work;
  return performance.now() - started;
}

import {
  type Carried,
  emitMarker,
  giveShards,
  NOTHING_CARRIED,
  openShardsSql,
  readRehearsalLoad,
  updateStreamSql,
} from "@reshard/node";
import {
  compareFingerprint,
  formatLsn,
  ident,
  isLockTimeout,
  type Lsn,
  one,
  onRelations,
} from "@reshard/postgres";
import {
  type Applier,
  type Contention,
  connectionLost,
  type NodeLink,
  type PreparedTables,
  schemaChanged,
} from "@reshard/replication";
import type pg from "pg";
import { CatalogHold } from "../participants/catalog-hold.ts";
import { DdlCheck } from "../participants/ddl-check.ts";
import { type Hold, respectHolds } from "../participants/holds.ts";
import { preparePublications } from "../participants/publications.ts";
import { type SidecarChannel, SidecarPauses } from "../participants/sidecars.ts";
import { Standbys } from "../participants/standbys.ts";
import { MaterializedViews } from "../participants/views.ts";
import { NotNow, type Participant, type Sessions, type Subject, timed } from "../subject.ts";
import type { Retirement, ShardStream, SwitchLsns } from "./move.ts";

/** How long the first try may keep writers queued while it waits for the gate. */
const FIRST_LOCK_TIMEOUT_MS = 30;
/** Past the commit point nobody can write, so a silent connection is given up this soon after the pause budget. */
const SILENCE_GRACE_MS = 1500;
/** Catalog lookups go by index whatever the statistics say, and the plans of the rehearsal are kept. */
const FIXED_PLANS = "set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off";

interface Parts {
  tables: PreparedTables;
  applier: Applier;
  retirement: Retirement;
  /** The tables also serve shards that stay, so they stay on the source. Otherwise whole schemas move. */
  sharesTables: boolean;
  findHold(): Promise<Hold | undefined>;
  sidecars: SidecarChannel;
}

/**
 * The shards of a move as the subject of a switchover. Writers are blocked by the gate, an advisory lock that the
 * fence has each of them share. All tries use the same sessions, whose caches the rehearsals warm.
 */
export class Shards implements Subject, Disposable {
  readonly source: NodeLink;
  readonly contention: Contention;
  readonly participants: Participant[];
  /** Known once the switchover has committed. */
  lsns: SwitchLsns | null = null;
  readonly #stream: ShardStream;
  readonly #parts: Parts;
  readonly #sessions: Sessions;
  readonly #views: MaterializedViews;
  readonly #catalogHold: CatalogHold | undefined;
  readonly #ddlCheck: DdlCheck;
  #leavePublicationsSql = "";
  #enabledAt = "";

  static async open(stream: ShardStream, parts: Parts): Promise<Shards> {
    const views = new MaterializedViews(stream, parts.applier, parts.retirement.viewSchemas);
    await views.refresh();
    const [main, timekeeper, side, target, holder] = await Promise.all([
      stream.source.borrow(),
      stream.source.borrow(),
      stream.source.borrow(),
      stream.target.borrow(),
      parts.sharesTables ? undefined : stream.source.borrow(),
    ]);
    parts.applier.eager = true;
    const catalogHold = holder && new CatalogHold(stream.move, holder);
    return new Shards(stream, parts, { main, timekeeper, side, target }, views, catalogHold);
  }

  private constructor(
    stream: ShardStream,
    parts: Parts,
    sessions: Sessions,
    views: MaterializedViews,
    catalogHold: CatalogHold | undefined,
  ) {
    const { source, target, move } = stream;
    const { tables, retirement } = parts;
    const { subject, creators } = retirement;
    this.source = source;
    this.#stream = stream;
    this.#parts = parts;
    this.#sessions = sessions;
    this.#views = views;
    this.#catalogHold = catalogHold;
    this.#ddlCheck = new DdlCheck(
      sessions.main,
      { subject, creators, fingerprint: tables.fingerprint },
      catalogHold,
    );
    this.contention = contentionOf(stream, parts);
    this.participants = [
      respectHolds(parts.findHold, source.supervisor),
      ...(catalogHold ? [catalogHold] : []),
      this.#ddlCheck,
      views,
      layoutParticipant(retirement),
      new SidecarPauses(parts.sidecars, source.supervisor),
      new Standbys(source, target, {
        sealSql: (marker) => `${target.guard}; ${updateStreamSql(move.id, { sealedAt: marker })}`,
        onLeftBehind(standby) {
          const message = `The shards were opened without ${standby}. It lacked the commit point.`;
          stream.event("standby-behind", message).catch(() => {});
        },
      }),
    ];
  }

  async prepare(): Promise<void> {
    await Promise.all([this.#parts.retirement.confirm(), this.#views.refresh()]);
  }

  /** Enables writes on the target and rolls that back, so that it is known to work before there is no way back. */
  async rehearse() {
    const { main, target } = this.#sessions;
    const { tables, sharesTables } = this.#parts;
    const [leaveSql, load] = await Promise.all([
      preparePublications(this.#stream, tables.allTables, sharesTables),
      sharesTables ? NOTHING_CARRIED : readRehearsalLoad(target, this.#stream.move),
      target.query("set plan_cache_mode = force_generic_plan"),
      main.query(`begin; ${this.source.guard}; ${FIXED_PLANS}`),
    ]);
    this.#leavePublicationsSql = leaveSql;
    const [enablingMs, checkMs] = await Promise.all([
      timed(() => target.query(`begin; ${this.#enableSql(load)}; rollback`)),
      timed(() => compareFingerprint(main, tables.subject, tables.fingerprint)).finally(() =>
        main.query("rollback"),
      ),
    ]);
    // The source's commit changes as many rows as enabling the target does.
    return { checkMs, commitMs: 2 * enablingMs };
  }

  async connect(): Promise<Sessions> {
    return this.#sessions;
  }

  /** Checks the attempt, shuts out DDL on the tables, and retires the source's copy. */
  beginSql(timeoutsSql: string): string {
    const tables = this.#parts.tables.allTables.map(({ schema, name }) => `only ${ident(schema, name)}`);
    return `${this.source.guard}; ${timeoutsSql}; ${FIXED_PLANS};
      ${tables.length > 0 ? `lock table ${tables} in share update exclusive mode` : ""};
      ${this.#leavePublicationsSql};
      ${this.#parts.retirement.sql}`;
  }

  async blockWriters(main: pg.Client): Promise<void> {
    await main.query(`select pg_advisory_xact_lock(reshard.gate_class(), ${this.#stream.names.gate})`);
  }

  async reach(marker: Lsn): Promise<boolean> {
    await this.#parts.applier.reach(marker);
    return true;
  }

  startCommitting(): Disposable {
    const stream = this.#stream;
    // Other shards' changes go on arriving, which the target refuses once it is the owner. And the stream's watch for
    // DDL would take the commit for DDL. Both are only silenced here, as closing their sessions can wait.
    this.#parts.applier.holdAt(0n);
    stream.ignoreBackground();
    const abort = () => stream.abort(connectionLost("A node did not answer during the handover."));
    return setTimeout(abort, stream.limits.maxPauseMs + SILENCE_GRACE_MS);
  }

  async commit(main: pg.Client, marker: Lsn): Promise<void> {
    const { move, direction, target } = this.#stream;
    // Shared tables stay on the source, so DDL on them is no more lost now than it would be a moment later.
    const lastCheck = this.#parts.sharesTables ? "" : this.#ddlCheck.recheckSql();
    const { sequences } = this.#carried;
    await giveShards(main, move, direction, target, { marker, sequences, lastCheck }).catch(async (error) => {
      // That is how `lastCheck` fails.
      if (!isLockTimeout(error)) throw error;
      await main.query("rollback");
      throw schemaChanged();
    });
  }

  /** It does not wait for the disk, as each writer's own commit flushes the WAL before it. */
  async enableWrites(): Promise<void> {
    const sql = `set local synchronous_commit = off; ${this.#enableSql(this.#carried)}`;
    this.#enabledAt = (await one<{ opened: string }>(this.#sessions.target, sql)).opened;
  }

  async flush(marker: Lsn): Promise<void> {
    const { source, target } = this.#stream;
    await emitMarker(this.#sessions.target);
    this.lsns = {
      from: { node: source.name, timeline: source.timeline, lsn: formatLsn(marker) },
      to: { node: target.name, timeline: target.timeline, lsn: this.#enabledAt },
    };
  }

  [Symbol.dispose](): void {
    const { main, timekeeper, side, target } = this.#sessions;
    for (const client of [main, timekeeper, side, this.#catalogHold?.session])
      if (client) this.source.close(client);
    this.#stream.target.close(target);
  }

  get #carried(): Carried {
    return this.#catalogHold?.carried ?? NOTHING_CARRIED;
  }

  #enableSql(carried: Carried): string {
    const { move, direction, target } = this.#stream;
    return openShardsSql(move, direction, target.name, carried);
  }
}

/** A try waits for the writers that hold the gate, for DDL that is under way, and for what the layout names. */
function contentionOf({ names }: ShardStream, { tables, retirement }: Parts): Contention {
  const oids = tables.allTables.map((table) => table.oid);
  const holders = [
    `(locktype = 'advisory' and classid = reshard.gate_class()::oid and objid = ${names.gate} and objsubid = 2)`,
    `(${onRelations(oids)} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))`,
    retirement.obstacles,
    retirement.creators,
  ].join(" or ");
  return {
    purpose: "pause writes",
    holders,
    tables: oids,
    lockTimeoutMs: FIRST_LOCK_TIMEOUT_MS,
    pollFirst: true,
  };
}

function layoutParticipant(retirement: Retirement): Participant {
  let undo: (() => Promise<void>) | undefined;
  return {
    async beforeTry() {
      undo = await retirement.beforeTry();
    },
    async afterBegin({ main }) {
      if (!(await retirement.isUnchanged(main))) throw new NotNow();
    },
    async afterTry() {
      await undo?.();
      undo = undefined;
    },
  };
}

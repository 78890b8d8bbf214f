import {
  type Carried,
  commitCutover,
  emitMarker,
  NOTHING_CARRIED,
  openShardsSql,
  readRehearsalLoad,
  updateStreamSql,
} from "@reshard/node";
import { compareFingerprint, formatLsn, ident, isLockTimeout, one, onRelations } from "@reshard/postgres";
import {
  type Applier,
  type Contention,
  connectionLost,
  type PreparedTables,
  schemaChanged,
} from "@reshard/replication";
import { CatalogHold } from "../participants/catalog-hold.ts";
import { ddlCheck } from "../participants/ddl-check.ts";
import { type Holds, respectHolds, waitOutHolds } from "../participants/holds.ts";
import { preparePublications } from "../participants/publications.ts";
import { pauseSidecars, type SidecarChannel } from "../participants/sidecars.ts";
import { protectStandbys } from "../participants/standbys.ts";
import { materializedViews } from "../participants/views.ts";
import { NotNow, type Participant, type Subject, timed } from "../subject.ts";
import type { Retirement, ShardStream, SwitchLsns } from "./move.ts";

/** How long the first try may keep writers queued while it waits for the gate. */
const FIRST_LOCK_TIMEOUT_MS = 30;
/** Past the commit point nobody can write, so a silent connection is given up this soon after the pause budget. */
const SILENCE_GRACE_MS = 1500;
/** Catalog lookups go by index whatever the statistics say, and the plans of the rehearsal are kept. */
const FIXED_PLANS = "set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off";

interface Parts {
  tables: PreparedTables & { readyCutover(): Promise<Retirement> };
  applier: Applier;
  /** The tables also serve shards that stay, so they stay on the source. Otherwise whole schemas move. */
  sharesTables: boolean;
  holds: Holds;
  sidecars: SidecarChannel;
}

interface Shards extends Subject, Disposable {
  /** Known once the switchover has committed. */
  lsns: SwitchLsns | null;
}

/**
 * The shards of a move as the subject of a switchover. Writers are blocked by the gate, an advisory lock that the
 * fence has each of them share. All tries use the same sessions, whose caches the rehearsals warm.
 */
export async function prepareShards(stream: ShardStream, parts: Parts): Promise<Shards> {
  const { source, target, move, direction } = stream;
  const { tables, applier, sharesTables, holds } = parts;
  await waitOutHolds(holds, source.supervisor);
  const retirement = await tables.readyCutover();
  const views = materializedViews(stream, applier, retirement.viewSchemas);
  await views.refresh();
  const [main, timekeeper, side, onTarget, holder] = await Promise.all([
    source.borrow(),
    source.borrow(),
    source.borrow(),
    target.borrow(),
    sharesTables ? undefined : source.borrow(),
  ]);
  applier.eager = true;
  const catalogHold = holder && new CatalogHold(move, holder);
  const ddl = ddlCheck(main, retirement, tables.fingerprint, catalogHold);
  const carried = () => catalogHold?.carried ?? NOTHING_CARRIED;
  const enableSql = (load: Carried) => openShardsSql(move, direction, target.name, load);
  let leavePublicationsSql = "";
  let enabledAt = "";

  const shards: Shards = {
    source,
    lsns: null,
    contention: contentionOf(stream.names.gate, tables, retirement),
    participants: [
      respectHolds(holds, source.supervisor),
      ...(catalogHold ? [catalogHold] : []),
      ddl,
      views,
      layoutParticipant(retirement),
      pauseSidecars(parts.sidecars, source.supervisor),
      protectStandbys(source, target, {
        sealSql: (marker) => `${target.guard}; ${updateStreamSql(move.id, { sealedAt: marker })}`,
        onLeftBehind(standby) {
          const message = `The shards were opened without ${standby}. It lacked the commit point.`;
          stream.event("standby-behind", message).catch(() => {});
        },
      }),
    ],
    prepare: () => Promise.all([retirement.confirm(), views.refresh()]),

    /** Enables writes on the target and rolls that back, so that it is known to work before there is no way back. */
    async rehearse() {
      const [leaveSql, load] = await Promise.all([
        preparePublications(stream, tables.allTables, sharesTables),
        sharesTables ? NOTHING_CARRIED : readRehearsalLoad(onTarget, move),
        onTarget.query("set plan_cache_mode = force_generic_plan"),
        main.query(`begin; ${source.guard}; ${FIXED_PLANS}`),
      ]);
      leavePublicationsSql = leaveSql;
      const compare = () => compareFingerprint(main, tables.subject, tables.fingerprint);
      const [enablingMs, checkMs] = await Promise.all([
        timed(() => onTarget.query(`begin; ${enableSql(load)}; rollback`)),
        timed(compare).finally(() => main.query("rollback")),
      ]);
      // The source's commit changes as many rows as enabling the target does.
      return { checkMs, commitMs: 2 * enablingMs };
    },
    connect: async () => ({ main, timekeeper, side, target: onTarget }),

    /** Checks the attempt, shuts out DDL on the tables, and retires the source's copy. */
    beginSql(timeoutsSql) {
      const names = tables.allTables.map(({ schema, name }) => `only ${ident(schema, name)}`);
      return `${source.guard}; ${timeoutsSql}; ${FIXED_PLANS};
        ${names.length > 0 ? `lock table ${names} in share update exclusive mode` : ""};
        ${leavePublicationsSql};
        ${retirement.sql}`;
    },
    blockWriters: () =>
      main.query(`select pg_advisory_xact_lock(reshard.gate_class(), ${stream.names.gate})`),
    reach: (marker) => applier.reach(marker).then(() => true),

    startCommitting() {
      // Other shards' changes go on arriving, which the target refuses once it is the owner. And the stream's watch for
      // DDL would take the commit for DDL. Both are only silenced here, as closing their sessions can wait.
      applier.holdAt(0n);
      stream.ignoreBackground();
      const abort = () => stream.abort(connectionLost("A node did not answer during the handover."));
      return setTimeout(abort, stream.limits.maxPauseMs + SILENCE_GRACE_MS);
    },

    async commit(_main, marker) {
      // Shared tables stay on the source, so DDL on them is no more lost now than it would be a moment later.
      const lastCheck = sharesTables ? "" : ddl.recheckSql();
      const { sequences } = carried();
      await commitCutover(main, move, direction, target, { marker, sequences, lastCheck }).catch(
        async (error) => {
          // That is how `lastCheck` fails.
          if (!isLockTimeout(error)) throw error;
          await main.query("rollback");
          throw schemaChanged();
        },
      );
    },

    /** It does not wait for the disk, as each writer's own commit flushes the WAL before it. */
    async enableWrites() {
      const sql = `set local synchronous_commit = off; ${enableSql(carried())}`;
      enabledAt = (await one<{ opened: string }>(onTarget, sql)).opened;
    },

    async flush(marker) {
      await emitMarker(onTarget);
      shards.lsns = {
        from: { node: source.name, timeline: source.timeline, lsn: formatLsn(marker) },
        to: { node: target.name, timeline: target.timeline, lsn: enabledAt },
      };
    },

    [Symbol.dispose]() {
      for (const client of [main, timekeeper, side, holder]) if (client) source.close(client);
      target.close(onTarget);
    },
  };
  return shards;
}

/** A try waits for the writers that hold the gate, for DDL that is under way, and for what the layout names. */
function contentionOf(gate: number, { allTables }: PreparedTables, retirement: Retirement): Contention {
  const tables = allTables.map((table) => table.oid);
  const holders = [
    `(locktype = 'advisory' and classid = reshard.gate_class()::oid and objid = ${gate} and objsubid = 2)`,
    `(${onRelations(tables)} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))`,
    retirement.obstacles,
    retirement.creators,
  ].join(" or ");
  return { purpose: "pause writes", holders, tables, lockTimeoutMs: FIRST_LOCK_TIMEOUT_MS, pollFirst: true };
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

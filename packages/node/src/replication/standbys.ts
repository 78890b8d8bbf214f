import { setTimeout as sleep } from "node:timers/promises";
import { type Lsn, parseLsn, type Queryable } from "@reshard/postgres";

export interface Standby {
  /** Its slot's name, or else its application_name. */
  name: string;
  connected: boolean;
  /** It has no slot, and the role may not see how far it is. */
  hidden: boolean;
  flushed: Lsn;
  /** The same as `flushed` where only the slot can be seen. */
  replayed: Lsn;
  /** As the server last measured it. */
  replayLagMs: number;
}

// Only a physical WAL sender has no database. pg_stat_replication hides its LSNs from a role without
// pg_read_all_stats, but a physical slot shows anyone what its standby has flushed, also while that is down.
const STANDBYS = `
  select pg_current_wal_flush_lsn() as head, array(
    select json_build_object(
      'name', coalesce(slot_name::text, application_name), 'connected', r.pid is not null,
      'hidden', state is null and slot_name is null,
      'flushed', coalesce(flush_lsn, restart_lsn, '0/0'), 'replayed', coalesce(replay_lsn, restart_lsn, '0/0'),
      'replayLagMs', coalesce(extract(epoch from replay_lag) * 1000, 0))
    from (select * from pg_stat_replication where pid in (select pid from pg_stat_activity where datid is null)) r
    full join (select * from pg_replication_slots where slot_type = 'physical' and not temporary) s on active_pid = r.pid
    where not array['*', slot_name::text, application_name] && $1::text[]
      and case when r.pid is null then wal_status <> 'lost'
            else state is distinct from 'backup' and application_name !~ '^(pg_basebackup|pg_receivewal|barman_)' end
  ) as standbys`;

/** The servers that could be promoted in this one's place, and how far its own WAL is flushed. */
export async function readStandbys(
  client: Queryable,
  ignored: string[] = [],
): Promise<{ head: Lsn; standbys: Standby[] }> {
  const { rows } = await client.query({ name: "reshard_standbys", text: STANDBYS, values: [ignored] });
  const [{ head, standbys }] = rows as [
    { head: string; standbys: (Standby & Record<"flushed" | "replayed", string>)[] },
  ];
  return {
    head: parseLsn(head),
    standbys: standbys.map((standby) => ({
      ...(standby as Standby),
      flushed: parseLsn(standby.flushed),
      replayed: parseLsn(standby.replayed),
    })),
  };
}

/** Waits until every standby has flushed all that is committed now. Returns one that has not, once `goOn` says no. */
export async function awaitStandbys(
  client: Queryable,
  ignored: string[] | undefined,
  goOn: (behind: Standby) => boolean,
): Promise<Standby | undefined> {
  let { head, standbys } = await readStandbys(client, ignored);
  for (let delayMs = 0.5; ; delayMs = Math.min(delayMs * 1.2, 50)) {
    const behind = standbys.find((standby) => standby.flushed < head);
    if (!behind || !goOn(behind)) return behind;
    await sleep(delayMs);
    ({ standbys } = await readStandbys(client, ignored));
  }
}

export function awaitStandbysUntil(client: Queryable, ignored: string[] | undefined, deadline: number) {
  return awaitStandbys(client, ignored, () => performance.now() < deadline);
}

export function describeStandby({ name, connected, hidden }: Standby, node: string): string {
  const state = hidden
    ? ", whose position the role may not read"
    : connected
      ? ""
      : ", which is not connected";
  return `standby ${name} of ${node}${state}`;
}

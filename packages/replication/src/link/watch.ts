import { rows } from "@reshard/postgres";
import type pg from "pg";
import { connectionLost, Restart } from "../errors.ts";
import { every, within } from "../time.ts";
import type { Supervisor } from "./supervisor.ts";

/** How many bytes a session has sent and received, or null while it expects none. */
export type TrafficCount = () => number | null;

/** What a node is to the application, which decides when the attempt's sessions must make way there. */
export interface NodeRole {
  /** The application is using the tables here. */
  isInUse(): boolean;
  /** The stream makes the application's foreign key checks queue for a table on purpose, and does not yield to them. */
  blocksKeyChecks: boolean;
}

interface Sessions {
  name: string;
  supervisor: Supervisor;
  traffic: Map<number, TrafficCount>;
  contending: Set<number>;
}

const INTERVAL_MS = 250;
/** How long a session may expect an answer that its server is not working on. */
const STALL_MS = 8000;

interface Backend {
  pid: number;
  working: boolean;
  waitsFor: string | null;
  inTheWay: boolean;
}

const BACKENDS = `
  select a.pid, a.state = 'active' and a.wait_event_type is distinct from 'Client' as working,
         case when a.wait_event = 'SyncRep' then 'a synchronous standby' when a.wait_event_type = 'Lock' then (
           select case when b.pid is null then 'a prepared transaction' else
             format('the transaction of pid %s (role %s, application %L)', b.pid, b.usename, b.application_name) end
           from unnest(pg_blocking_pids(a.pid)) blocker left join pg_stat_activity b on b.pid = blocker limit 1)
         end as "waitsFor",
         a.pid in (select unnest(pg_blocking_pids(pid)) from pg_locks
                   where not granted and locktype = 'relation' and pid <> all($1)
                     and not ($2 and mode = 'RowShareLock')
                     and waitstart < clock_timestamp() - interval '100 ms') as "inTheWay"
  from pg_stat_activity a where a.pid = any($1)`;

/**
 * Polls an attempt's sessions from the server's side. It ends the attempt if one has gone half-open,
 * which no timeout could tell from a long index build, or if one holds up the application's DDL, behind
 * which all other statements on that table would queue.
 */
export function watchNode(link: Sessions, role: NodeRole, connect: () => Promise<pg.Client>): void {
  const { supervisor } = link;
  const quietSince = new Map<number, { bytes: number; at: number }>();
  let session: Promise<pg.Client> | undefined;

  function isStalled(pid: number, bytes: number | null, working: boolean): boolean {
    const last = quietSince.get(pid);
    if (bytes === null || working) quietSince.delete(pid);
    else if (last?.bytes !== bytes) quietSince.set(pid, { bytes, at: performance.now() });
    else return performance.now() - last.at > STALL_MS;
    return false;
  }

  async function poll() {
    session ??= connect();
    const traffic = [...link.traffic].map(([pid, bytes]) => [pid, bytes()] as const);
    const contending = new Set(link.contending);
    const backends = await rows<Backend>(await session, BACKENDS, [
      traffic.map(([pid]) => pid),
      role.blocksKeyChecks,
    ]);
    const blocked = backends.find((backend) => backend.waitsFor && !contending.has(backend.pid));
    supervisor.progress.waitFor(link.name, blocked ? `${blocked.waitsFor} on ${link.name}` : null);
    const isInTheWay = ({ pid, inTheWay }: Backend) =>
      inTheWay && !contending.has(pid) && !link.contending.has(pid);
    if (role.isInUse() && backends.some(isInTheWay)) {
      throw new Restart(`making way for DDL on ${link.name}`);
    }
    const working = new Set(backends.filter((backend) => backend.working).map((backend) => backend.pid));
    if (traffic.some(([pid, bytes]) => isStalled(pid, bytes, working.has(pid)))) throw stalled();
  }

  const stalled = () => connectionLost(`A connection to node ${link.name} has stopped answering.`);
  every(INTERVAL_MS, supervisor.signal, () => within(STALL_MS, poll(), stalled)).catch((error) =>
    supervisor.interrupt(error),
  );
}

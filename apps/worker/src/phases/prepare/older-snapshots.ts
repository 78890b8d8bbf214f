import type { Leg } from "../../runtime/leg.ts";
import { sleep } from "../../runtime/time.ts";

/** A transaction whose snapshot is older than the ownership rows cannot see them, so the fence would refuse it. */
export async function outlastOlderSnapshots({
  giver,
  move,
  shards,
  progress,
  signal,
  kind,
}: Leg): Promise<void> {
  if (kind !== "forward") return;
  const look = () =>
    giver.rows<{ pid: number; snapshot: string }>(
      `select pid, pid || ' ' || backend_xmin as snapshot from pg_stat_activity
       where datname = current_database() and usesysid is not null and pid <> pg_backend_pid()
         and age(backend_xmin) >= (select min(age(xmin)) from reshard.ownership where keyspace = $1 and shard = any($2))`,
      [move.keyspace, shards.map((shard) => shard.id)],
    );
  let older = await look();
  while (older[0]) {
    progress.waitFor(
      "snapshots",
      `the old snapshot of pid ${older[0].pid} on ${giver.name}, to arm the fence`,
    );
    await sleep(20, signal);
    const present = new Set((await look()).map(({ snapshot }) => snapshot));
    older = older.filter(({ snapshot }) => present.has(snapshot));
  }
  progress.waitFor("snapshots", null);
}

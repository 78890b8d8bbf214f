import { type Fleet, until } from "@reshard/testkit";

const READING = `select from pg_stat_activity
  where $1 = any(pg_blocking_pids(pid)) and query like '%from "reshard_control"."keyspaces" where%"name" = $1%'`;

/** Sends a long poll for a map, and returns once the orchestrator is serving it. */
export async function startLongPoll(fleet: Fleet, path: string) {
  const blocker = await fleet.control.connect();
  try {
    await blocker.query("begin; lock reshard_control.keyspaces");
    const [{ pid }] = (await blocker.query("select pg_backend_pid() as pid")).rows;
    const poll = fleet.must("GET", path);
    await until(async () => (await fleet.control.query(READING, [pid])).length);
    return { poll };
  } finally {
    await blocker.end();
  }
}

import { until } from "@reshard/testkit";

export const filesOf = (sources) => Object.entries(sources).map(([name, sql]) => ({ name, sql }));

export const start = (fleet, keyspace, sources, options = {}) =>
  fleet.must("POST", `/keyspaces/${keyspace}/migrations`, { files: filesOf(sources), ...options });

export const waitForRun = (fleet, { id }, condition = (run) => run.finishedAt) =>
  until(
    async () => {
      const run = await fleet.must("GET", `/migrations/${id}`);
      if (condition(run)) return run;
      if (run.finishedAt) throw new Error(`The run has ended: ${JSON.stringify(run)}`);
    },
    { what: `the run to meet ${condition}` },
  );

export const attempt = async (fleet, ...request) => waitForRun(fleet, await start(fleet, ...request));

export async function migrate(fleet, ...request) {
  const run = await attempt(fleet, ...request);
  if (run.state !== "done") throw new Error(`The run is ${run.state}: ${JSON.stringify(run.error)}`);
  return run;
}

/** A migration takes a move out of `ready` at a moment of its own, and no cutover is accepted until it is back. */
export async function cutOver(fleet, id) {
  const isAccepted = async () => (await fleet.api("POST", `/moves/${id}/cutover`)).status < 300;
  await fleet.waitForMove(id, isAccepted);
  await fleet.waitForMove(id, "switched");
}

/** Keeps a migration from getting past the statement `sql`. */
export async function barrier(node) {
  const client = await node.connect();
  await client.query("select pg_advisory_lock(42)");
  const waiters = `select pid from pg_locks where locktype = 'advisory' and objid = 42 and not granted
    and database = (select oid from pg_database where datname = current_database())`;
  return {
    sql: "select pg_advisory_xact_lock_shared(42)",
    reached: (other = 0) =>
      until(async () => (await node.query(waiters)).find(({ pid }) => pid !== other)?.pid),
    lift: () => client.query("select pg_advisory_unlock_all()"),
    [Symbol.asyncDispose]: () => client.end(),
  };
}

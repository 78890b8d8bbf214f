import { startFleet, until } from "@reshard/testkit";
import { expect, test } from "vitest";

const OTHER_SESSIONS = `from pg_stat_activity
  where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()`;

test("a service outlives the end of all its control sessions at once, again and again", async () => {
  await using fleet = await startFleet();
  const listening = `select ${OTHER_SESSIONS} and application_name like '%reshard-%' and state = 'idle'`;
  for (let round = 0; round < 12; round++) {
    // BullMQ names the connection on which it listens after its queue.
    await until(async () => (await fleet.control.query(listening)).length >= 2, { timeoutMs: 20_000 });
    await fleet.control.query(`select pg_terminate_backend(pid) ${OTHER_SESSIONS}`);
    await until(async () => (await fleet.api("GET", "/nodes")).status === 200);
  }
  expect((await fleet.orchestrator.stop("SIGTERM")).code).toBe(0);
});

test("with a control database that takes no writes, what only reads still answers, and a change names the cause", async () => {
  await using fleet = await startFleet({ worker: false });
  const [pg1] = fleet.nodes;
  await pg1.query("create schema s0; create table s0.t (id int primary key)");
  await fleet.must("POST", "/keyspaces", {
    name: "app",
    layout: { kind: "schemas", pattern: "s%d" },
    routing: { kind: "hash", hash: "murmur3", shards: 1 },
  });
  await fleet.control.query(`do $$ begin
    execute format('alter database %I set default_transaction_read_only = on', current_database()); end $$`);
  await fleet.control.query(`select pg_terminate_backend(pid, 5000) ${OTHER_SESSIONS}`);
  await until(async () => (await fleet.api("GET", "/keyspaces/app")).status === 200);

  expect(await fleet.api("GET", "/doctor")).toMatchObject({ status: 200, body: { findings: [] } });
  expect((await fleet.api("GET", "/keyspaces/app/drift")).status).toBe(200);
  expect(await fleet.api("POST", "/moves", { keyspace: "app", shards: [0], to: "pg2" })).toMatchObject({
    status: 503,
    body: { code: "control-unavailable", message: expect.stringContaining("read-only") },
  });
});

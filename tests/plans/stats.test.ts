import { setTimeout as sleep } from "node:timers/promises";
import { type Fleet, QUIET, sharedNodes, startFleet, startPostgres, until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { uniqueName } from "../support/shard.ts";
import { createSchemas, follow, hoursFromNow, owners, propose, routes } from "./support.ts";

let fleet: Fleet;
const stack = new AsyncDisposableStack();
beforeAll(async () => {
  // An exclusive lock takes a transaction id, and so would hold up every new slot on a shared server.
  const own = stack.use(await startPostgres({ settings: QUIET }));
  fleet = stack.use(await startFleet({ nodes: [own, sharedNodes()[1]] }));
});
afterAll(() => stack.disposeAsync());

/** Repeats a statement until disposed. */
async function repeating(node, statement) {
  const client = await node.connect();
  let running = true;
  const done = (async () => {
    for (; running; await sleep(20)) await client.query(`${statement}; select pg_stat_force_next_flush()`);
  })();
  return {
    async [Symbol.asyncDispose]() {
      running = false;
      await done.finally(() => client.end());
    },
  };
}

const measure = (keyspace) => fleet.must("POST", `/keyspaces/${keyspace}/stats`, { seconds: 2 });
const noted = (keyspace, text) =>
  until(
    async () => {
      const balancer = await fleet.must("GET", `/keyspaces/${keyspace}/balancer`);
      return balancer.note?.includes(text) && balancer;
    },
    { what: text },
  );

test("schemas: hot shards are found, outlast a lock and a reset of the counters, and a plan by load parts them", async () => {
  const pg1 = fleet.node("pg1");
  await createSchemas(fleet, "app", ["pg1", "pg1", "pg1", ...Array(5).fill("pg2")]);
  await pg1.query(`insert into app_0.items select g, 0, repeat('x', 500) from generate_series(101, 3000) g;
    select pg_stat_force_next_flush()`);
  const touch = (id) => `update app_${id}.items set hits = hits + 1 where id <= 10`;
  await using _ = await repeating(pg1, `set enable_seqscan = off; ${touch(0)}; ${touch(1)}`);

  const stats = await measure("app");
  expect(stats.hotShards.map(({ id }) => id).sort()).toEqual([0, 1]);
  expect(stats).toMatchObject({
    skew: { count: 1.25, load: 2 },
    accuracy: { writes: "measured", tenants: "unknown" },
  });
  const [biggest] = await fleet.must("GET", "/keyspaces/app/stats/shards?sort=bytes&limit=1");
  const [{ bytes }] = await pg1.query("select pg_total_relation_size('app_0.items') as bytes");
  expect(biggest.id).toBe(0);
  expect(biggest.bytes / bytes).toBeCloseTo(1, 0);
  const plan = await propose(fleet, { keyspace: "app", goal: "rebalance", by: "load" });
  expect(routes(plan)).toEqual(["1 pg1>pg2"]);
  expect(plan.skew.after).toBeLessThan(1.2);
  const alone = await propose(fleet, { keyspace: "app", goal: "rebalance", nodes: ["pg2"] });
  expect(alone).toMatchObject({ moves: [], skew: { before: 1, after: 1 } });

  // On a slow machine those plans have measured again.
  const { measuredAt } = await fleet.must("GET", "/keyspaces/app/stats");
  const [before] = await fleet.must("GET", "/keyspaces/app/stats/shards?node=pg1");
  expect(before.writesPerSecond).toBeGreaterThan(0);
  await until(async () => Date.now() - Date.parse(measuredAt) > 2100);
  const locker = await pg1.connect();
  await locker.query("select pg_stat_reset()");
  await locker.query("begin; lock app_2.items in access exclusive mode");
  // A plan by bytes measures anew, and from the counters that were stored before the reset.
  await propose(fleet, { keyspace: "app", goal: "rebalance", by: "bytes", nodes: ["pg1"] }).finally(() =>
    locker.end(),
  );
  const after = await fleet.must("GET", "/keyspaces/app/stats/shards?node=pg1");
  expect(after[0]).toMatchObject({ rates: "earlier", writesPerSecond: before.writesPerSecond });
  expect((await fleet.cli("stats", "app")).output).toMatch(/Hot shards\nSHARD +NODE/);
});

test("rows: the biggest and the busiest tenant are told apart, and the balancer splits the range that has outgrown its limit", async () => {
  const pg1 = fleet.node("pg1");
  await pg1.query(`create schema saas; create table saas.notes (id serial primary key, tenant integer not null, body text);
    insert into saas.notes (tenant, body) select t, repeat('x', 200) from generate_series(1, 20) t, generate_series(1, 50);
    insert into saas.notes (tenant, body) select 3, repeat('x', 200) from generate_series(1, 300);
    select pg_stat_force_next_flush()`);
  const ranges = [
    { from: null, to: "16" },
    { from: "16", to: null },
  ];
  await fleet.must("POST", "/keyspaces", {
    name: "saas",
    nodes: ["pg1"],
    layout: { kind: "rows", tables: { "saas.notes": "tenant" } },
    routing: { kind: "range", type: "integer", ranges },
  });
  {
    await using _ = await repeating(pg1, "update saas.notes set body = body where tenant = 17");
    const stats = await measure("saas");
    expect(stats.tenants.biggest[0]).toMatchObject({ key: "3", shard: 0, rows: "350" });
    expect(stats.tenants.busiest[0]).toMatchObject({ key: "17", shard: 1 });
    expect(stats).toMatchObject({
      total: { rows: "1300" },
      hotShards: [{ id: 1 }],
      accuracy: { reads: "assumed" },
    });
  }

  const [{ bytes }] = await fleet.must("GET", "/keyspaces/saas/stats/shards");
  const splitAbove = Math.round(bytes * 0.8);
  await fleet.must("PUT", "/keyspaces/saas/balancer", {
    mode: "run",
    nodes: ["pg1"],
    splitAbove,
    patience: 1,
    interval: "1s",
  });
  const { plan } = await noted("saas", "cooling down");
  expect(await follow(fleet, plan).view()).toMatchObject({
    goal: "split",
    origin: "balancer",
    state: "done",
  });
  expect(await owners(fleet, "saas")).toHaveLength(3);
  await fleet.must("DELETE", "/keyspaces/saas/balancer");
});

test("rows: a table that is bigger than the sample is scaled up from it, by a role that is no superuser", async () => {
  const role = { name: uniqueName("measurer"), password: "measurer-password" };
  const node = await fleet.addNode({ name: "plain", role });
  await node.query(`create schema big authorization ${role.name}; set local role ${role.name};
    create table big.parents (id integer primary key, tenant integer not null);
    create table big.children (parent integer not null references big.parents, body text) with (fillfactor = 10);
    insert into big.parents select g, least(g, 6) from generate_series(1, 10) g;
    insert into big.children select 1 + g % 10, repeat('x', 300) from generate_series(1, 8000) g`);
  const tables = { "big.parents": "tenant", "big.children": { via: "big.parents" } };
  const keyspace = {
    name: "big",
    nodes: ["plain"],
    layout: { kind: "rows", tables },
    routing: { kind: "hash", shards: 4 },
  };
  await fleet.must("POST", "/keyspaces", keyspace);
  const [{ pages }] = await node.query("select (pg_relation_size('big.children') / 8192)::integer as pages");
  expect(pages).toBeGreaterThan(3000);

  const { total, tenants } = await measure("big");
  expect(Math.abs(total.rows / 8010 - 1)).toBeLessThan(0.25);
  expect(tenants.biggest[0].key).toBe("6");
  await fleet.must("DELETE", "/keyspaces/big?force=true");
  await fleet.removeNode(node);
});

test("the balancer only proposes by default, runs only in its window, and then rests", async () => {
  await createSchemas(fleet, "lean", ["pg1", "pg1"]);
  const set = (more) =>
    fleet.must("PUT", "/keyspaces/lean/balancer", { patience: 1, interval: "1s", ...more });

  expect((await fleet.cli("balancer", "set", "lean", "--patience", "1", "--interval", "1s")).code).toBe(0);
  const proposal = follow(fleet, (await noted("lean", "waits for you")).plan);
  expect(await proposal.view()).toMatchObject({ state: "proposed", options: { retainMs: 3_600_000 } });

  await set({ mode: "run", window: hoursFromNow(2, 3) });
  await noted("lean", "waiting for its window");
  expect((await proposal.view()).state).toBe("cancelled");
  expect(await fleet.must("GET", "/moves?keyspace=lean")).toEqual([]);

  await set({ mode: "run", window: hoursFromNow(-1, 1), retain: 0 });
  await noted("lean", "cooling down");
  expect(await owners(fleet, "lean")).toEqual(["pg1", "pg2"]);
  expect(await fleet.must("GET", "/moves?keyspace=lean")).toHaveLength(1);
});

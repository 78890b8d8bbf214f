import { createBank, startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { attempt, barrier, cutOver, filesOf, migrate, start, waitForRun } from "./support.ts";

const fleet = await startFleet({ nodes: 2 });
afterAll(() => fleet[Symbol.asyncDispose]());
const [pg1, pg2] = fleet.nodes;
const bank = await createBank(fleet, { layout: "rows", nodes: [pg1, pg2], shards: 4, accounts: 2 });
const onBoth = (sql) => Promise.all([pg1, pg2].map((node) => node.query(sql)));
const errorOf = async (sql, options) =>
  (await attempt(fleet, "bank", { "refused.sql": sql }, options)).error?.code;

test("a new table needs a class, and is fenced and has its own ids before the next file fills it", async () => {
  const make = "create table notes (id bigserial primary key, tenant text not null)";
  const fill = "insert into notes (tenant) select distinct tenant from accounts";
  const { layout } = await fleet.must("GET", "/keyspaces/bank");
  layout.tables["bank.notes"] = "tenant";
  expect(await errorOf(make)).toBe("unclassified-table");
  expect(await errorOf(`${make}; ${fill}`, { layout })).toBe("migration-must-split");
  expect(await errorOf("alter table accounts add n serial")).toBe("migration-must-split");
  expect(await onBoth("select to_regclass('bank.notes') as t")).toEqual([[{ t: null }], [{ t: null }]]);

  await migrate(fleet, "bank", { "1.sql": make, "2.sql": fill }, { layout });
  expect(new Set((await onBoth("select id from bank.notes")).flat().map(({ id }) => id)).size).toBe(4);
  const foreign = pg1.query("insert into bank.notes (tenant) values ($1)", [bank.shards[1].key]);
  await expect(foreign).rejects.toMatchObject({ code: "RS001" });

  await migrate(fleet, "bank", { "3.sql": "drop table notes" });
  expect((await fleet.must("GET", "/keyspaces/bank")).layout.tables).not.toHaveProperty(["bank.notes"]);
});

test("reference rows are written at home, and have arrived before another node relies on them", async () => {
  const add = "alter table currencies add token uuid";
  const fill = "update currencies set token = gen_random_uuid()";
  expect(await errorOf(`${add}; ${fill}`)).toBe("migration-must-split");
  expect(await errorOf("do $$ begin update currencies set rate = 2; end $$")).toBe("migration-must-split");

  const { version } = await fleet.must("GET", "/keyspaces/bank/map");
  await migrate(fleet, "bank", {
    "4.sql": add,
    "5.sql": `insert into currencies values ('USD', 2); ${fill};
      alter table accounts add currency text not null default 'USD' references currencies`,
    "6.sql": "alter table currencies alter token set not null",
  });
  const [home, follower] = await onBoth("select * from bank.currencies order by code");
  expect(home).toHaveLength(2);
  expect(follower).toEqual(home);
  // The layout is as it was, so plans that are under review stay valid.
  expect(await fleet.must("GET", "/keyspaces/bank/map")).toMatchObject({ version });
});

test("rows do not change hands between a node that has a migration and one that lacks it", async () => {
  await pg2.query("alter table bank.accounts add constraint small check (balance < 2000)");
  const raise = { "7.sql": "update accounts set balance = balance + 1000" };
  expect((await attempt(fleet, "bank", raise)).error.message).toContain("on pg2");
  await pg2.query("alter table bank.accounts drop constraint small");

  const { id } = await fleet.must("POST", "/moves", { keyspace: "bank", shards: [0], to: "pg2" });
  const blocked = await fleet.waitForMove(
    id,
    ({ error, state }) => error?.code === "tables-differ" || state === "switched",
  );
  expect(blocked.error?.message).toContain("7.sql");
  await migrate(fleet, "bank", raise);
  await fleet.waitForMove(id, "switched");
  const balances = "select distinct balance::int from bank.accounts where reshard.owns('bank', tenant)";
  expect(await onBoth(balances)).toEqual([[{ balance: 2000 }], [{ balance: 2000 }]]);
});

test("a node that has given up its shards is migrated too, though its reference rows are stale", async () => {
  await createBank(fleet, { keyspace: "idle", layout: "rows", nodes: [pg1, pg2], accounts: 2 });
  const { id } = await fleet.must("POST", "/moves", { keyspace: "idle", shards: [1], to: "pg1", retain: 0 });
  await fleet.waitForMove(id, "done");
  await until(async () => (await fleet.must("GET", "/keyspaces/idle/references")).length === 0);
  await migrate(fleet, "idle", {
    "1.sql": "alter table currencies add name text",
    "2.sql": "update currencies set name = code",
    "3.sql": "alter table currencies alter name set not null",
  });
  expect(await onBoth("select name from idle.currencies")).toEqual([[{ name: "EUR" }], []]);
  expect(await fleet.must("GET", "/keyspaces/idle/drift")).toMatchObject({ inStep: true, places: 2 });
});

/** Five ranges of ten tenants, of which pg2 owns the first two. Tenants 15 and 35 have a row. */
async function ranges(name, layout = {}) {
  const bounds = [undefined, 10, 20, 30, 40];
  const sql = `create schema ${name}; create table ${name}.t (tenant int primary key)`;
  // A role that every server has, and that no policy spares.
  await Promise.all(
    [pg1, pg2].map((node) => node.query(`grant create on database ${node.database} to pg_monitor`)),
  );
  await fleet.must("POST", "/keyspaces/create", {
    name,
    role: "pg_monitor",
    layout: { kind: "rows", tables: { [`${name}.t`]: "tenant" }, ...layout },
    routing: {
      kind: "range",
      type: "integer",
      ranges: bounds.map((from, i) => ({ from, to: bounds[i + 1] })),
    },
    placement: { pg1: [2, 3, 4], pg2: [0, 1] },
    files: filesOf({ "0.sql": sql }),
  });
  await pg1.query(`insert into ${name}.t values (35)`);
  await pg2.query(`insert into ${name}.t values (15)`);
  return {
    async copyToPg2(...keys) {
      const routes = await Promise.all(
        keys.map((key) => fleet.must("GET", `/keyspaces/${name}/route?key=${key}`)),
      );
      const shards = routes.map(({ shard }) => shard);
      const { id } = await fleet.must("POST", "/moves", {
        keyspace: name,
        shards,
        to: "pg2",
        cutover: "manual",
      });
      await fleet.waitForMove(id, "ready");
      return id;
    },
    async finish(id) {
      await cutOver(fleet, id);
      return (await pg2.query(`select tenant, n from ${name}.t order by 1`)).map(Object.values);
    },
  };
}
const backfill = "alter table t add n int; update t set n = tenant + 1; alter table t alter n set not null";

test("only a copy's rows are deleted, though the shards were renumbered during the run", async () => {
  const { copyToPg2, finish } = await ranges("renumbered");
  await using stop = await barrier(pg1);
  const run = await start(
    fleet,
    "renumbered",
    { "1.sql": `${stop.sql}; ${backfill}` },
    { lockTimeoutMs: 20 },
  );
  await waitForRun(fleet, run, ({ progress }) => progress?.waitingFor);
  await fleet.must("POST", "/keyspaces/renumbered/routing", { kind: "merge", shards: [0, 1] });
  const move = await copyToPg2(35, 45);
  await stop.lift();
  expect(await waitForRun(fleet, run)).toMatchObject({ state: "done", error: null });
  expect(await finish(move)).toEqual([
    [15, 16],
    [35, 36],
  ]);
});

test("a copy that a policy hides gets a backfill, and its deletion is no user change to a feed", async () => {
  const { copyToPg2, finish } = await ranges("hidden", { policy: true });
  const feed = await pg2.connect();
  await using _closing = { [Symbol.asyncDispose]: () => feed.end() };
  const slot = `feed_${feed.processID}`;
  await feed.query("select pg_create_logical_replication_slot($1, 'test_decoding', true)", [slot]);
  const move = await copyToPg2(35);
  await migrate(fleet, "hidden", { "1.sql": backfill });
  expect(await finish(move)).toEqual([
    [15, 16],
    [35, 36],
  ]);
  const changes = await feed.query(
    "select data from pg_logical_slot_get_changes($1, null, null, 'only-local', 'on') where data ~ '^table hidden'",
    [slot],
  );
  expect(changes.rows).toEqual([{ data: expect.stringContaining("UPDATE: tenant[integer]:15") }]);
});

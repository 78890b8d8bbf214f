import { setTimeout as sleep } from "node:timers/promises";
import { dropSlot } from "@reshard/node";
import { startFleet, withSession } from "@reshard/testkit";
import { expect, test } from "vitest";
import { outcomeOf } from "../support/judge.ts";
import { createApp, expectSoon, tenantsOf } from "./stage.ts";

const [A, B] = tenantsOf();

const DDL = `
  create table plans (id serial primary key, code text unique, price integer default 0);
  create table features (plan integer references plans on delete cascade, what json);
  create table words (id integer primary key, word text);
  create table tiers (name text primary key, number integer generated always as identity, v integer); insert into tiers values ('t');
  create table orders (id bigserial primary key, tenant integer, plan integer references plans, tier text default 't' references tiers);
  insert into plans (code) values ('a'), ('b'); insert into plans (code) select generate_series(1, 2000);
  insert into features values (1, '{}'), (1, '{}'); insert into words values (1, 'one')`;

test("reference tables stay current and read-only on the other nodes, and inserts that refer to them never fail", async () => {
  await using fleet = await startFleet({ nodes: 3 });
  const [home, ...followers] = fleet.nodes;
  const layout = { tables: { orders: "tenant" }, reference: ["plans", "features", "words", "tiers"] };
  const app = await createApp(fleet, DDL, layout);
  const references = async (node) => ({ ...(await app.rows(node)), orders: [] });
  const expectCurrent = async (what: string) => {
    for (const node of followers)
      await expectSoon(() => references(node), await references(home), `${what} on ${node.name}`);
  };

  const founding = await app.start([0, 1]);
  await founding.reach("ready");
  await app.run(home, "insert into plans (code) values ('during')");
  await founding.ask("cutover", "switched");
  await founding.ask("cleanup", "done");
  // The third node gets them from one that is not their home.
  await app.move([1], "pg3");

  const outcomes = new Set();
  let running = true;
  const inserting = followers.map(async (node, i) => {
    for (; running; await sleep(5))
      outcomes.add(
        await outcomeOf(
          node,
          `insert into ${app.name}.orders (tenant, plan) values (${[A, B][i]}, 1), (${[A, B][i]}, 2)`,
        ),
      );
  });
  await using _stop = {
    [Symbol.asyncDispose]: async () => {
      running = false;
      await Promise.all(inserting);
    },
  };

  const churn = (n) => [
    `update plans set price = ${n}; insert into plans (code) values ('round ${n}'); insert into features values (lastval(), '[]')`,
    `delete from plans where code = 'round ${n - 1}'; truncate words; insert into words values (${n}, 'new')`,
  ];
  await app.run(home, ...churn(1));
  await expectCurrent("the stream");
  // No UPDATE can set an identity column, so these rows are deleted and inserted.
  for (let v = 0; v < 10; v++) {
    await app.query(home, `update tiers set v = ${v}`);
    await expectSoon(() => app.query(followers[0], "select v from tiers"), [{ v }]);
  }
  for (const sql of [
    "insert into plans (code) values ('x')",
    "update plans set price = 0",
    "delete from features",
    "truncate words",
  ])
    await expect(app.query(followers[0], sql)).rejects.toMatchObject({
      code: "RS001",
      detail: expect.stringContaining('"pg1"'),
    });

  // In the order of the key, a unique value can pass to a later row with no new snapshot.
  for (const [first, second] of [
    ["x", "a"],
    ["y", "x"],
    ["a", "b"],
  ]) {
    await app.run(
      home,
      `update plans set code = '${first}' where id = 1; update plans set code = '${second}' where id = 2`,
    );
    await expectCurrent("a unique value that passes on");
  }
  expect(
    await fleet.control.query("select message from reshard_control.events where kind = 'mismatch'"),
  ).toEqual([]);

  await app.run(
    home,
    "update plans set code = code || '!' where id < 3; update plans set code = case id when 1 then 'b' else 'a' end where id < 3",
  );
  await expectCurrent("a swap of unique values");

  // The swap made the feeds take a snapshot, whose temporary slot outlives the commit of its rows.
  const slots = await home.query(
    "select slot_name from pg_replication_slots where database = current_database() and not temporary",
  );
  expect(slots).toHaveLength(2);
  await withSession(home.url, async (client) => {
    for (const { slot_name } of slots) await dropSlot(client, slot_name);
  });
  await app.run(home, ...churn(2));
  await expectCurrent("a lost slot");

  const migration =
    "alter table plans add grade text default 'basic'; create table regions (id integer primary key)";
  await app.run(
    home,
    migration,
    "update plans set grade = 'gold' where id = 1; insert into regions values (1)",
    ...churn(3),
  );
  for (const node of followers) await app.run(node, migration);
  await app.relayout({ ...layout, reference: [...layout.reference, "regions"] });
  await expectCurrent("DDL");
  expect(await outcomeOf(followers[1], `delete from ${app.name}.regions`)).toBe("RS001");
  expect([...outcomes]).toEqual(["ok"]);
});

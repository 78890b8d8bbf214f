import { startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { attempt, migrate } from "../migrate/support.ts";
import { withoutEventTriggers } from "../support/event-triggers.ts";
import { outcomeOf } from "../support/judge.ts";
import { uniqueName } from "../support/shard.ts";
import { createApp, expectSoon, tenantsOf } from "./stage.ts";

const fleet = await startFleet({ nodes: 2 });
afterAll(() => fleet[Symbol.asyncDispose]());
const [pg1, pg2] = fleet.nodes;
const TENANTS = tenantsOf();
const [A, B, C] = TENANTS;

const DDL = `
  create table visits (tenant integer, day integer, primary key (tenant, day)) partition by list (day);
  create table visits_1 partition of visits for values in (1);
  insert into visits select unnest('{${TENANTS}}'::integer[]), 1;
  create table notes (id integer primary key, tenant integer);
  create table pins (note integer references notes, day integer) partition by list (day);
  create table rates (day integer primary key) partition by list (day)`;
const LAYOUT = {
  tables: { visits: "tenant", notes: "tenant", pins: { via: "notes" } },
  reference: ["rates"],
};

const partition = (day: number, tenants: number[] = []) => `create table visits_${day} (like visits);
  insert into visits_${day} select unnest('{${tenants}}'::integer[]), ${day};
  alter table visits attach partition visits_${day} for values in (${day})`;
const tenantsIn = async (app, node, table: string) =>
  (await app.query(node, `select tenant from ${table}`)).map(({ tenant }) => tenant).sort();
const outcome = (app, node, sql: string) => outcomeOf(node, `set local search_path = ${app.name}; ${sql}`);

/** The statement that a report's hint gives. */
const remedyOf = ({ hint }) => /`(.+)`/s.exec(hint)?.[1] as string;

async function expectReported(move, verb: string | null, table: string, shards: string) {
  if (verb) await move.ask(verb);
  const { error } = await move.reach(({ state, error }) => (verb ? state === "failed" : error));
  expect(error.message).toContain(table);
  expect(error.message).toContain(shards);
  return error;
}

test("a table with rows that the node does not own cannot become a partition or a child, and a new partition is fenced at once", async () => {
  await using app = await createApp(fleet, DDL, LAYOUT);
  await app.run(pg1, `insert into notes values (1, ${A}), (2, ${B})`);
  const move = await app.start([0]);
  await move.reach("ready");
  expect(await outcome(app, pg2, partition(2, [A]))).toBe("RS001");
  await move.ask("cutover", "switched");

  for (const sql of [
    partition(2, TENANTS),
    `savepoint nested; ${partition(2, [A])}; release nested`,
    "alter table visits detach partition visits_1; alter table visits attach partition visits_1 for values in (1)",
    `create table old_notes (like notes); insert into old_notes values (3, ${A}); alter table old_notes inherit notes`,
    "create table pins_1 as select 1 as note, 1 as day; alter table pins attach partition pins_1 for values in (1)",
  ])
    expect(await outcome(app, pg1, `begin; ${sql}; rollback`), sql).toBe("RS001");
  const rates =
    "create table rates_1 (like rates); :fill; alter table rates attach partition rates_1 default";
  expect(await outcome(app, pg2, rates.replace(":fill", "insert into rates_1 values (1)"))).toBe("RS001");

  await app.run(pg1, partition(2, [B, C]), rates.replace(":fill", ""));
  expect(await outcome(app, pg2, `${rates.replace(":fill", "")}; insert into rates_1 values (1)`)).toBe(
    "RS001",
  );
  await app.run(pg2, partition(2, [A]), rates.replace(":fill", ""));
  expect(await outcome(app, pg1, "truncate visits_2")).toBe("RS001");
  await move.ask("rollback", "rolled-back");
  expect(await tenantsIn(app, pg1, "visits_2")).toEqual([A, B, C].sort());
});

test("row-level security hides no attached row from the fence, whoever owns the table", async () => {
  const user = uniqueName("user");
  await Promise.all([pg1, pg2].map((node) => node.query(`create role ${user}`)));
  const ddl = `alter schema :schema owner to ${user}; set role ${user}; ${DDL}`;
  await using app = await createApp(fleet, ddl, { ...LAYOUT, policy: true });
  await app.move([0]);
  const hidden = (tenant: number) =>
    `set local role ${user}; ${partition(2, [tenant])}`.replace(
      "alter table visits attach",
      "alter table visits_2 enable row level security, force row level security; $&",
    );
  expect(await outcome(app, pg1, hidden(A))).toBe("RS001");
  expect(await outcome(app, pg1, hidden(B))).toBe("ok");
  expect(await app.query(pg1, `set local role ${user}; table visits_2`)).toEqual([]);
});

test("with no event trigger, rows attached on the old owner outlast the reverse stream, rollback and cleanup", async () => {
  await using app = await createApp(fleet, DDL, LAYOUT);
  const move = await app.start([0, 1], "pg2", { cutover: "auto" });
  await move.reach("switched");
  await using _ = await withoutEventTriggers(pg1, pg2);
  await app.run(pg1, partition(2, TENANTS));
  await app.run(pg2, partition(2));

  const table = `${app.name}.visits_2`;
  await expectReported(move, null, table, "shards 0, 1");
  const backfill = { "1.sql": "update visits set day = day" };
  expect((await attempt(fleet, app.name, backfill)).error.code).toBe("unfenced-rows");
  const error = await expectReported(move, "rollback", table, "shards 0, 1");
  expect(await tenantsIn(app, pg1, "visits_2")).toEqual([...TENANTS].sort());

  await app.run(pg2, `insert into visits values (${A}, 2), (${B}, 2)`);
  await pg1.query(remedyOf(error));
  await migrate(fleet, app.name, backfill);
  await move.ask("resume", "rolled-back");
  expect(await tenantsIn(app, pg1, "visits_2")).toEqual([...TENANTS].sort());
});

test("cleanup keeps the rows of a table that was made with them, or filled while it was detached", async () => {
  await using app = await createApp(fleet, DDL, LAYOUT);
  const move = await app.start([0], "pg2", { cutover: "auto" });
  await move.reach("switched");
  await using _ = await withoutEventTriggers(pg1, pg2);
  await app.run(
    pg1,
    `alter table visits detach partition visits_1; alter table visits_1 add check (day = 1);
     alter table visits attach partition visits_1 for values in (1); create table logins as select ${A} as tenant`,
  );
  await app.run(pg2, "create table logins (tenant integer)");
  await app.relayout({ ...LAYOUT, tables: { ...LAYOUT.tables, logins: "tenant" } });

  const error = await expectReported(move, "cleanup", `${app.name}.logins`, "shard 0");
  expect(error.findings.map(({ object }) => object)).toEqual([`${app.name}.logins`, `${app.name}.visits_1`]);
  expect(await tenantsIn(app, pg1, "logins")).toEqual([A]);
  for (const finding of error.findings) await pg1.query(remedyOf(finding));
  await move.ask("resume", "done");
});

test("a cancel keeps rows that were attached on a new target", async () => {
  await using app = await createApp(fleet, DDL, LAYOUT);
  const move = await app.start([0]);
  await move.reach("ready");
  await using _ = await withoutEventTriggers(pg1, pg2);
  await move.ask("pause", "paused");
  await app.run(pg2, partition(2, [A, B]));
  const error = await expectReported(move, "cancel", `${app.name}.visits_2`, "shards 0, 1");
  expect(await tenantsIn(app, pg2, "visits_2")).toEqual([A, B].sort());
  await pg2.query(remedyOf(error));
  await move.ask("resume", "cancelled");
});

test("at rest, migrate refuses such rows, and the doctor and a reference stream report them", async () => {
  await using app = await createApp(fleet, DDL, LAYOUT);
  await app.move([0]);
  await using _ = await withoutEventTriggers(pg1, pg2);
  const run = await attempt(fleet, app.name, { "1.sql": partition(2, TENANTS) });
  expect(run.error?.message).toContain("RS001");

  await app.run(pg1, partition(2, TENANTS));
  await app.run(pg2, partition(2));
  const report = async () =>
    (await fleet.must("GET", "/doctor")).findings.filter(({ code }) => code === "unfenced-rows");
  const [finding] = await report();
  expect(finding.message).toMatch(/visits_2 on node pg1 .* shard 0/);
  await expect(app.relayout(LAYOUT)).rejects.toThrow("unfenced-rows");
  await pg1.query(remedyOf(finding));
  expect(await report()).toEqual([]);

  await app.run(pg2, "create table rates_1 partition of rates default; insert into rates_1 values (1)");
  await app.run(pg1, "create table rates_1 partition of rates default; insert into rates_1 values (2)");
  const errors = () => fleet.must("GET", `/keyspaces/${app.name}/references`).then(JSON.stringify);
  await until(async () => (await errors()).includes("unfenced-rows"), { timeoutMs: 60_000 });
  expect(await app.query(pg2, "table rates")).toEqual([{ day: 1 }]);
  await app.run(pg1, "insert into rates values (1)");
  await expectSoon(() => app.query(pg2, "table rates order by 1"), [{ day: 1 }, { day: 2 }]);
});

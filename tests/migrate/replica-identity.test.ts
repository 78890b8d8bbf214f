import { startFleet } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createApp, tenantsOf } from "../rows/stage.ts";
import { withoutEventTriggers } from "../support/event-triggers.ts";
import { outcomeOf, rowsOf } from "../support/judge.ts";
import { createShard, runIn, startMove, uniqueName } from "../support/shard.ts";
import { cutOver, migrate } from "./support.ts";

const fleet = await startFleet({ nodes: 2 });
afterAll(() => fleet[Symbol.asyncDispose]());
const [pg1, pg2] = fleet.nodes;
const [A] = tenantsOf();

const DDL = ["t", "indexed", "plain", "nested"]
  .map(
    (name) =>
      `create table ${name} (id integer primary key, tenant integer); insert into ${name} values (1, ${A});`,
  )
  .join("")
  .concat(`alter table indexed drop constraint indexed_pkey; create unique index indexed_id on indexed (id);
    alter table indexed replica identity using index indexed_id`);

const swapKey = (table: string, column: string) => `alter table ${table} drop constraint ${table}_pkey;
  alter table ${table} add ${column} uuid; update ${table} set ${column} = gen_random_uuid();
  alter table ${table} add primary key (${column});`;
const WITHOUT_IDENTITY = "alter table plain replica identity nothing; update plain set id = id + 1;";

async function create(layout: string) {
  if (layout === "schemas") return createShard(fleet, pg1, DDL);
  const tables = { t: "tenant", indexed: "tenant", plain: "tenant", nested: "tenant" };
  const { name } = await createApp(fleet, DDL, { tables });
  return { schema: name, keyspace: name };
}

const identitiesOf = async (node, schema: string) =>
  (
    await node.query(
      "select string_agg(relname || ' ' || relreplident::text, ', ' order by relname) as all from pg_class where relnamespace = $1::regnamespace and relkind = 'r'",
      [schema],
    )
  )[0].all;

test.each(["schemas", "rows"])(
  "%s: migrate swaps a primary key during a move and during retention, with no event trigger",
  async (layout) => {
    const { schema, keyspace } = await create(layout);
    const move = await startMove(fleet, keyspace, { cutover: "manual" });
    await move.reach("ready");
    await using _ = await withoutEventTriggers(pg1, pg2);
    const first = { "1.sql": swapKey("t", "uid") };
    await migrate(fleet, keyspace, first);
    await cutOver(fleet, move.id);
    await migrate(fleet, keyspace, {
      ...first,
      "2.sql": `alter table t replica identity default; ${swapKey("t", "uid2")} ${WITHOUT_IDENTITY}`,
      "3.sql": `do $$ begin ${swapKey("nested", "uid")} end $$`,
      "4.sql": "drop index concurrently indexed_id; update indexed set id = 2",
    });
    const want = await rowsOf(pg2, schema);
    await move.ask("rollback", "rolled-back");
    expect(await rowsOf(pg1, schema)).toEqual(want);
    expect(await identitiesOf(pg1, schema)).toMatch(/^indexed [di], nested d, plain n, t d$/);
  },
);

test.each(["schemas", "rows"])("%s: any client can, where there is an event trigger", async (layout) => {
  const { schema, keyspace } = await create(layout);
  const move = await startMove(fleet, keyspace, { cutover: "auto" });
  await move.reach("switched");
  await runIn(
    pg2,
    schema,
    swapKey("t", "uid"),
    WITHOUT_IDENTITY,
    "drop index indexed_id; update indexed set id = 2",
    "alter table nested drop id; update nested set tenant = tenant",
    "alter table nested replica identity full",
  );
  await move.ask("cleanup", "done");
  expect(await identitiesOf(pg2, schema)).toBe("indexed d, nested f, plain n, t d");
});

test("DDL and grants that reach a retired copy or a tombstone are refused, and all other DDL is not", async () => {
  const ddl =
    "create table t (id integer primary key); create type mood as enum ('a'); create function f() returns int return 1";
  const { schema, keyspace } = await createShard(fleet, pg1, ddl);
  const move = await startMove(fleet, keyspace, { cutover: "auto" });
  await move.reach("switched");
  const expectRefused = async (...statements: string[]) => {
    for (const sql of statements) expect(await outcomeOf(pg1, sql), sql).toBe("RS001");
  };
  const onEither = (name: string) => [
    `create table ${name}.late ()`,
    `revoke all on ${name}.t from public`,
    `grant select (id) on ${name}.t to pg_monitor`,
    `revoke all on function ${name}.f from public`,
    `grant usage on schema ${name} to pg_monitor`,
    `alter default privileges in schema ${name} grant select on tables to public`,
    `create trigger late before update on ${name}.t execute function suppress_redundant_updates_trigger()`,
    `drop function ${name}.f cascade`,
    `drop schema ${name} cascade`,
  ];
  await expectRefused(...onEither(move.retired), `alter type ${move.retired}.mood add value 'b'`);
  await move.ask("cleanup", "done");
  await expectRefused(
    ...onEither(schema),
    `drop view ${schema}.t cascade`,
    `alter schema ${schema} rename to renamed`,
  );

  const user = uniqueName("user");
  const others = `begin; create role ${user}; create schema ${user} authorization ${user}; set local role ${user};
    create temp table scratch (id integer primary key); create table p (id integer) partition by list (id);
    create table p1 partition of p default; grant select on p to public; drop table if exists absent; drop table p, scratch;
    reset role; drop owned by ${user}; rollback`;
  expect(await outcomeOf(pg1, others)).toBe("ok");
});

test("a superuser can add the event triggers that the node's role could not, and they go with the schema", async () => {
  const role = { name: uniqueName("mover"), password: "secret" };
  const node = await fleet.addNode({ role });
  const ddl = `alter schema :schema owner to ${role.name}; set role ${role.name}; ${DDL}`;
  const tables = { t: "tenant", indexed: "tenant", plain: "tenant", nested: "tenant" };
  const app = await createApp(fleet, ddl, { tables }, { on: node.name });
  const triggers = () => node.query("select from pg_event_trigger");
  expect(await triggers()).toHaveLength(0);
  await node.query("select reshard.create_event_triggers()");
  expect(await triggers()).toHaveLength(2);
  await fleet.must("DELETE", `/keyspaces/${app.name}`);
  expect(await triggers()).toHaveLength(0);
});

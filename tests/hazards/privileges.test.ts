import { withSession } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createApp, tenantsOf } from "../rows/stage.ts";
import { definitionOf } from "../support/judge.ts";
import { type Rig, startRig } from "../support/rig.ts";
import { createShard, startMove } from "../support/shard.ts";

/** A role that every server has, and that no policy spares. */
const READER = "pg_monitor";

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig?.[Symbol.asyncDispose]());

/** Gives a node default privileges that are wider for one role, and narrower for all others, than PostgreSQL's. */
async function skewDefaults(node) {
  const change = (forReader: string, forPublic: string) =>
    node.query(
      ["functions", "types", "schemas"]
        .map((kind) => `alter default privileges ${forReader.replace("%", kind)};`)
        .concat(
          ["functions", "types"].map((kind) => `alter default privileges ${forPublic.replace("%", kind)};`),
        )
        .join(""),
    );
  await change(`grant all on % to ${READER}`, "revoke all on % from public");
  return {
    [Symbol.asyncDispose]: async () =>
      void (await change(`revoke all on % from ${READER}`, "grant all on % to public")),
  };
}

test("routines and types have the source's privileges, whatever the target's defaults are", async () => {
  const shard = await rig.twinned(`
    create type mood as enum ('good'); create type pair as (a integer); create domain positive as integer;
    create type span as range (subtype = numeric); revoke usage on type pair from public;
    create function "se(cr""et"(n integer, out answer integer) security definer return 42;
    revoke execute on function "se(cr""et" from public;
    create function "se(cr""et"(m mood, variadic rest text[]) returns integer return 1;
    create procedure tidy(n integer, out done boolean) language sql as 'select true';
    create aggregate tally(*) (sfunc = int8inc, stype = bigint, initcond = 0);
    create aggregate total(integer) (sfunc = int4pl, stype = integer)`);
  await using _ = await skewDefaults(rig.target);
  const move = await shard.moveUntilLastTable(async () => {});
  await move.reach("ready");
  await move.ask("cutover", "switched");
  await move.ask("cleanup", "done");

  expect(await definitionOf(rig.target, shard.schema)).toBe(await definitionOf(rig.twin, shard.schema));
  const usable = `select has_type_privilege('public', '${shard.schema}.span_multirange', 'usage') as usable`;
  expect(await rig.target.query(usable)).toEqual([{ usable: true }]);
});

test("default privileges open neither a copy's schema nor a tombstone", async () => {
  const { schema, keyspace } = await createShard(rig.fleet, rig.source, "create table notes ()");
  const isOpenOn = async (node) =>
    (await node.query(`select has_schema_privilege('${READER}', '${schema}', 'usage, create') as open`))[0]
      .open;
  await using _target = await skewDefaults(rig.target);
  await using _source = await skewDefaults(rig.source);
  const move = await startMove(rig.fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  const copy = await isOpenOn(rig.target);
  await move.ask("cutover", "switched");
  await move.ask("cleanup", "done");
  expect({ copy, tombstone: await isOpenOn(rig.source) }).toEqual({ copy: false, tombstone: false });
});

test("row-level security guards a copy from its first row on", async () => {
  const [tenant] = tenantsOf();
  await using app = await createApp(
    rig.fleet,
    `create table notes (id integer primary key, tenant integer, author text, draft boolean);
     insert into notes values (1, ${tenant}, '${READER}', false), (2, ${tenant}, 'another', false), (3, ${tenant}, '${READER}', true);
     alter table notes enable row level security;
     create policy own on notes using (author = current_user);
     create policy published on notes as restrictive using (not draft);
     grant usage on schema :schema to ${READER}; grant select on notes to ${READER}`,
    { tables: { notes: "tenant" } },
  );
  // As with `public`, the target has the schema already, and lets everybody use it.
  await rig.target.query(`create schema ${app.name}; grant usage on schema ${app.name} to public`);
  const read = () =>
    withSession(rig.target.url, async (client) => {
      const copied = await client.query(`select id from ${app.name}.notes`);
      await client.query(`set role ${READER}`);
      return {
        copied: copied.rowCount,
        visible: (await client.query(`select id from ${app.name}.notes`)).rows,
      };
    });
  let beforeIndexes: unknown;
  const indexing = rig.proxy.on(/maintenance_work_mem.*ADD CONSTRAINT "notes_pkey"/s, {
    before: async () => {
      beforeIndexes = await read();
    },
  });
  await app.move([0]);
  await indexing;
  expect(beforeIndexes).toEqual({ copied: 3, visible: [{ id: 1 }] });
});

test("default privileges give the application no right in reshard's own schema", async () => {
  const node = await rig.fleet.addNode({
    prepare: (database) =>
      database.query(
        ["schemas", "tables", "functions"]
          .map((kind) => `alter default privileges grant all on ${kind} to ${READER};`)
          .join(""),
      ),
  });
  await createShard(rig.fleet, node, "create table notes ()");
  const [rights] = await node.query(`
    select has_schema_privilege('${READER}', 'reshard', 'create') as creates,
      array(select relname::text from pg_class where relnamespace = 'reshard'::regnamespace and relkind = 'r'
              and has_table_privilege('${READER}', oid, 'insert, update, delete')) as writes,
      array(select proname::text from pg_proc where pronamespace = 'reshard'::regnamespace
              and has_function_privilege('${READER}', oid, 'execute')
              and not has_function_privilege('public', oid, 'execute')) as calls`);
  expect(rights).toEqual({ creates: false, writes: [], calls: [] });
});

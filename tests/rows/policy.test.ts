import { startFleet, withSession } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createApp } from "./stage.ts";

const fleet = await startFleet({ nodes: 1, worker: false });
afterAll(() => fleet[Symbol.asyncDispose]());
const [node] = fleet.nodes;

/** Roles that every server has, and that no policy spares. */
const [OWNER, READER] = ["pg_checkpoint", "pg_monitor"];
const LAYOUT = { tables: { notes: "tenant" }, policy: true };
const NOTES = `create table notes (id integer primary key, tenant integer, author text);
  insert into notes values (1, 1, '${READER}'), (2, 1, 'another');
  alter table notes owner to ${OWNER};
  grant usage on schema :schema to ${OWNER}, ${READER}; grant all on notes to ${READER}`;
const OWN_NOTES =
  "alter table notes enable row level security; create policy own on notes using (author = current_user)";

const readAs = (role: string, schema: string) =>
  node.query(`set local role ${role}; select id from ${schema}.notes order by id`);

test("a policy that is added beside reshard's is in force at once, also for a prepared statement", async () => {
  await using app = await createApp(fleet, NOTES, LAYOUT);
  await withSession(node.url, async (client) => {
    await client.query(`set role ${READER}; set search_path = ${app.name}`);
    const read = async () =>
      (await client.query({ name: "read", text: "select id from notes order by id" })).rows;
    expect(await read()).toEqual([{ id: 1 }, { id: 2 }]);
    await app.run(node, OWN_NOTES);
    expect(await read()).toEqual([{ id: 1 }]);
    await expect(client.query("insert into notes values (3, 1, 'another')")).rejects.toMatchObject({
      code: "42501",
    });
  });
});

test("the owner gets an error in place of a guess at whether that policy binds it, and the remedy works", async () => {
  await using app = await createApp(fleet, NOTES, LAYOUT);
  await app.run(node, OWN_NOTES);
  await expect(readAs(OWNER, app.name)).rejects.toThrow(/policy own on table/);

  await app.relayout({ ...LAYOUT, policy: false });
  await app.run(node, "alter table notes no force row level security");
  await app.relayout(LAYOUT);
  expect(await readAs(OWNER, app.name)).toHaveLength(2);
  expect(await readAs(READER, app.name)).toEqual([{ id: 1 }]);
});

test("a restrictive policy goes on working after the keyspace is removed", async () => {
  const app = await createApp(fleet, NOTES, LAYOUT);
  await app.run(node, "create policy second on notes as restrictive using (id = 2)");
  await fleet.must("DELETE", `/keyspaces/${app.name}`);
  expect(await readAs(READER, app.name)).toEqual([{ id: 2 }]);
});

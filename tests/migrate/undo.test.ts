import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeScratch, startFleet } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { filesOf, migrate } from "./support.ts";

const fleet = await startFleet({ nodes: 1, worker: false });
afterAll(() => fleet[Symbol.asyncDispose]());
const [pg1] = fleet.nodes;

const routing = { kind: "hash", shards: 1 };
const describeKeyspace = (name) => ({ name, layout: { kind: "schemas", names: [name] }, routing });

async function keyspace(name) {
  await pg1.query(`create schema ${name}; create table ${name}.orders as select 1 as id`);
  await fleet.must("POST", "/keyspaces", describeKeyspace(name));
}

const tablesOf = async (name) =>
  (await pg1.query("select tablename from pg_tables where schemaname = $1 order by 1", [name])).map(
    ({ tablename }) => tablename,
  );

const UNDO = "drop table orders";
const SOURCES = {
  "1_a.sql": `\uFEFF-- Up Migration\r\ncreate table a ();\r\n-- Down Migration\r\n${UNDO};\r\n`,
  "2_b.sql": `create table b ();\n---- create above / drop below ----\n${UNDO};`,
  "3_c/up.sql": "create table c ()",
  "3_c/down.sql": UNDO,
  "4_d.sql": "create table d ()",
  "4_d.rollback.sql": UNDO,
  "revert/4_d.sql": UNDO,
  "V5__e.sql": "create table e ()",
  "U5__e.sql": UNDO,
};
const MADE = ["a", "b", "c", "d", "e", "orders"];

test("the command runs no tool's undo script, in a folder or given by name", async () => {
  await keyspace("by_command");
  await using folder = makeScratch("migrations");
  for (const [name, sql] of Object.entries(SOURCES)) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true });
    writeFileSync(join(folder.path, name), sql);
  }
  const revert = join(folder.path, "revert");
  expect(await fleet.cli("migrate", "by_command", folder.path, revert)).toMatchObject({ code: 0 });
  const alone = await fleet.cli("migrate", "by_command", join(revert, "4_d.sql"));
  expect(alone.output).toContain("only undo scripts");
  expect(alone.code).not.toBe(0);
  expect(await tablesOf("by_command")).toEqual(MADE);
});

test("the API runs none either, in a migration or for a new keyspace", async () => {
  await keyspace("by_api");
  await migrate(fleet, "by_api", SOURCES);
  expect(await tablesOf("by_api")).toEqual(MADE);

  const files = filesOf({ "0_orders.sql": "create table orders ()", ...SOURCES });
  await fleet.must("POST", "/keyspaces/create", { ...describeKeyspace("created"), files });
  expect(await tablesOf("created")).toEqual(MADE);
});

test("a file that may hold an undo script stops the run before any file, unless the shards have it", async () => {
  await keyspace("unclear");
  const unclear = { "2_b.sql": `create table b ();\n-- rollback\n${UNDO};` };
  const sources = { "1_a.sql": "create table a ()", ...unclear };
  const files = filesOf(sources);
  for (const [path, body] of [
    ["/keyspaces/unclear/migrations", { files }],
    ["/keyspaces/unclear/migrations", { files, dryRun: true }],
    ["/keyspaces/create", { ...describeKeyspace("refused"), files }],
  ] as const) {
    expect((await fleet.api("POST", path, body)).body).toMatchObject({
      code: "invalid-migration",
      message: expect.stringContaining('2_b.sql, line 2: "-- rollback" may start an undo section'),
    });
  }
  expect(await tablesOf("unclear")).toEqual(["orders"]);

  await migrate(fleet, "unclear", unclear, { markApplied: true });
  await migrate(fleet, "unclear", sources);
  expect(await tablesOf("unclear")).toEqual(["a", "orders"]);
});

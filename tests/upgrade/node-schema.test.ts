import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { installNode, upgradeNode, withInstalled } from "@reshard/node";
import { withClient } from "@reshard/postgres";
import { createDatabase, type Database, until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { readNodeMigrations } from "../../packages/node/src/schema/format.ts";

const FOLDER = join(import.meta.dirname, "../../packages/node/src/schema/migrations");
/** By format, the SHA-256 of its files. Add a line when a format is released, and never change one. */
const RELEASED = { "0001": "f134eeb71081842bd9ecb8a86161236f392d105cec7498423ed91b1ab67237c6" };

const migrations = await readNodeMigrations();
const [first] = migrations;
const latest = migrations.at(-1).format;
const addColumn = { format: 2, sql: "alter table reshard.ownership add note text" };

const asReshard = (node: Database, use) => withClient({ name: "pg1", url: node.url }, use);
const upgrade = (node: Database, options?) => asReshard(node, (client) => upgradeNode(client, options));
const formatOf = async (node: Database) =>
  (await node.query("select version from reshard.format"))[0].version;

async function firstFormatNode(before = "") {
  const node = await createDatabase();
  await node.query(`${before}; set check_function_bodies = off; ${first.sql};
    insert into reshard.ownership values ('app', 0, 'app_0', true, 'pg1', 1)`);
  return node;
}

test("the files of a released format never change", () => {
  const hashOf = (format: string) => {
    const names = readdirSync(FOLDER).filter((name) => name.startsWith(format));
    const hash = createHash("sha256");
    for (const name of names.sort()) hash.update(readFileSync(join(FOLDER, name)));
    return [format, hash.digest("hex")];
  };
  expect(Object.fromEntries(Object.keys(RELEASED).map(hashOf))).toEqual(RELEASED);
  expect(readdirSync(FOLDER).filter((name) => !/^\d{4}_.+\.sql$/.test(name))).toEqual([]);
});

test("the migrations are ASCII, which a database of any encoding can take", async () => {
  for (const { sql } of await readNodeMigrations()) expect(sql.match(/.*[^\p{ASCII}].*/gu)).toBeNull();
});

test("an upgraded node equals a fresh one, and keeps its rows", async () => {
  await using upgraded = await firstFormatNode();
  await using fresh = await createDatabase();
  await Promise.all([upgraded, fresh].map((node) => asReshard(node, installNode)));
  const definition = async (node: Database) =>
    (await node.dump("--schema-only")).replace(/^\\(un)?restrict .*$/gm, "");
  expect(await definition(upgraded)).toContain("CREATE FUNCTION reshard.enter");
  expect(await definition(upgraded)).toBe(await definition(fresh));
  expect([await formatOf(upgraded), await formatOf(fresh)]).toEqual([latest, latest]);
  expect(await upgraded.query("select reshard.enter('app', 0)")).toEqual([{ enter: null }]);
});

test("default privileges let nobody write to the tables that a migration makes", async () => {
  await using node = await firstFormatNode("alter default privileges grant all on tables to public");
  await upgrade(node);
  const writable = `select relname from pg_class where relnamespace = 'reshard'::regnamespace and relkind = 'r'
    and has_table_privilege('public', oid, 'insert, update, delete, truncate')`;
  expect(await node.query(writable)).toEqual([]);
});

// One that held such a lock and waited for a second could close a cycle with two writers.
test("no migration shuts writers out of more than one table", async () => {
  await using node = await firstFormatNode();
  const strongLocks = `select distinct relname from pg_locks join pg_class c on c.oid = relation
    where pid = pg_backend_pid() and mode ~ '^(AccessExclusive|Exclusive)'
      and relname in ('ownership', 'copies', 'members', 'counts')`;
  expect(await node.query(`lock reshard.ownership, reshard.copies; ${strongLocks}`)).toHaveLength(2);
  for (const { format, sql } of migrations.slice(1)) {
    const { rows } = await asReshard(node, async (client) => {
      await client.query(`begin; ${sql}`);
      return client.query(strongLocks).finally(() => client.query("commit"));
    });
    expect(rows.length, `format ${format} locks ${JSON.stringify(rows)}`).toBeLessThanOrEqual(1);
  }
});

test("several processes at once apply each migration once, whatever the gaps between the numbers", async () => {
  await using node = await firstFormatNode();
  const later = { format: 5, sql: "update reshard.ownership set note = concat(note, 'once \\ ''$$')" };
  await Promise.all([1, 2, 3, 4].map(() => upgrade(node, { migrations: [first, addColumn, later] })));
  expect(await node.query("select note from reshard.ownership")).toEqual([{ note: "once \\ '$$" }]);
  expect(await formatOf(node)).toBe(5);
});

test("a migration that fails leaves the format before it", async () => {
  await using node = await firstFormatNode();
  const broken = { format: 3, sql: "create table reshard.half (); select 1 / 0" };
  await expect(upgrade(node, { migrations: [first, addColumn, broken] })).rejects.toThrow("division by zero");
  expect(await formatOf(node)).toBe(2);
  expect(await node.query("select to_regclass('reshard.half') as half")).toEqual([{ half: null }]);
});

test("writers go on while a long transaction keeps a migration out, and it is applied when that ends", async () => {
  await using node = await firstFormatNode();
  const options = { migrations: [first, addColumn] };
  await asReshard(node, async (long) => {
    await long.query("begin; select reshard.enter('app', 0)");
    await expect(upgrade(node, { ...options, retryForMs: 500 })).rejects.toMatchObject({
      code: "node-upgrade-blocked",
      message: expect.stringContaining(`pid ${long.processID}`),
    });

    const upgraded = upgrade(node, { ...options, retryForMs: 120_000 });
    const polling = `select from pg_stat_activity
      where datname = current_database() and query ~ '^select distinct virtualtransaction' and state = 'idle'`;
    await until(async () => (await node.query(polling)).length > 0, { intervalMs: 5 });
    for (let i = 0; i < 20; i++) await node.query("set lock_timeout = 1; select reshard.enter('app', 0)");
    expect(await formatOf(node)).toBe(1);
    await long.query("commit");
    await upgraded;
  });
  expect(await formatOf(node)).toBe(2);
});

test("a migration gives way to a writer that needs a table which it has locked", async () => {
  await using node = await firstFormatNode();
  const both = { format: 2, sql: `alter table reshard.copies add note text; ${addColumn.sql}` };
  const waiting = `select from pg_locks where not granted and relation = 'reshard.ownership'::regclass
    and database = (select oid from pg_database where datname = current_database())`;
  await asReshard(node, async (writer) => {
    await writer.query("begin; select from reshard.ownership");
    const upgraded = upgrade(node, { migrations: [first, both], retryForMs: 120_000 });
    // The writer goes on as soon as the migration waits for it, or at the latest when that has timed out.
    const tried = `${waiting} union all select from pg_stat_activity
      where datname = current_database() and query ~ '^select distinct virtualtransaction'`;
    await until(async () => (await node.query(tried)).length > 0, { intervalMs: 1 });
    await writer.query("select from reshard.copies; commit");
    await upgraded;
  });
  expect(await formatOf(node)).toBe(2);
});

test("a node of a newer format is refused, and one with no schema gets none from an upgrade", async () => {
  await using node = await createDatabase();
  expect(await upgrade(node)).toBe(false);
  expect(await node.query("select to_regnamespace('reshard') as found")).toEqual([{ found: null }]);
  await asReshard(node, installNode);
  await node.query("update reshard.format set version = version + 1");
  for (const use of [installNode, upgradeNode, (client) => withInstalled(client, async () => {})])
    await expect(asReshard(node, use)).rejects.toMatchObject({ code: "node-format-unknown" });
});

test("a role that may not alter the schema is told whose it is, and what it makes later is the owner's", async () => {
  await using node = await createDatabase();
  const [owner, other] = ["owner", "other"].map((name) => `${node.database}_${name}`);
  await using stack = new AsyncDisposableStack();
  await node.query(`create role ${owner}; create role ${other}`);
  stack.defer(() => node.query(`drop owned by ${owner}, ${other} cascade; drop role ${owner}, ${other}`));
  await node.query(`grant create on database ${node.database} to ${owner};
    set local role ${owner}; set check_function_bodies = off; ${first.sql}`);
  const options = { migrations: [first, { format: 2, sql: "create table reshard.added ()" }] };
  const upgradeAsOther = () =>
    asReshard(node, async (client) => {
      await client.query(`set session authorization ${other}`);
      return upgradeNode(client, options);
    });

  const refusal = {
    code: "missing-privilege",
    hint: expect.stringContaining(`GRANT "${owner}" TO "${other}"`),
  };
  await expect(upgradeAsOther()).rejects.toMatchObject(refusal);
  await node.query(`grant select on reshard.format to ${other}`);
  await expect(upgradeAsOther()).rejects.toMatchObject(refusal);
  await node.query(`grant ${owner} to ${other}`);
  await upgradeAsOther();
  expect(await node.query("select tableowner from pg_tables where tablename = 'added'")).toEqual([
    { tableowner: owner },
  ]);
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { shardOf } from "@reshard/shardmap";
import { CLI, createDatabase, type Fleet, makeScratch, run, startFleet } from "@reshard/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CHINOOK, loadSample, PAGILA, SAMPLES_FOLDER } from "../support/samples.ts";

const SAAS = `
  create table countries (code text primary key);
  create table tenants (id int primary key, country text references countries);
  create table users (id serial primary key, tenant_id int references tenants, email text unique);
  create table projects (id bigserial primary key, tenant_id bigint not null, lead int references users);
  create table tasks (id int primary key, assignee int references users, project bigint not null references projects);
  create table comments (id smallserial, reader int references users, task int not null references tasks);
  create table links (a int not null references tasks, b int references tasks);
  create table "Odd.Name" (tenant_id int);
  create table articles (id int primary key);
  create table schema_migrations (version text);
  create schema elsewhere; create table elsewhere.things (id int);
  insert into tenants select generate_series(1, 12000);
  insert into users (tenant_id) values (1), (2), (null);
  insert into projects (tenant_id, lead) select 1, 1 from generate_series(1, 9000);
  insert into tasks values (1, 1, 1), (2, 2, 1);`;

let fleet: Fleet;
const scratch = makeScratch("inspect");
const file = (name: string) => join(scratch.path, name);
const inspect = (node: string, body: object) => fleet.api("POST", `/nodes/${node}/inspect`, body);

beforeAll(async () => {
  fleet = await startFleet({ nodes: 1, worker: false });
  await fleet.node("pg1").query(SAAS);
});
afterAll(async () => {
  await fleet[Symbol.asyncDispose]();
  await using _ = scratch;
});

test("the draft gives every table a class, and the report says what sharding would break", async () => {
  const { body } = await inspect("pg1", { key: "tenant_id", shards: 16, hash: "fnv1a" });
  expect(body.draft.layout).toEqual({
    kind: "rows",
    tables: {
      "public.tenants": "id",
      "public.users": "tenant_id",
      "public.projects": "tenant_id",
      'public."Odd.Name"': "tenant_id",
      "public.tasks": { via: "public.projects" },
      "public.comments": { via: "public.tasks" },
      "public.links": { via: "public.tasks", columns: ["a"] },
    },
    reference: ["public.articles", "public.countries"],
    local: ["public.schema_migrations"],
  });
  expect(body.guesses.map(({ table }) => table).sort()).toEqual([
    "public.articles",
    "public.schema_migrations",
  ]);
  expect(body.findings).toEqual([]);
  expect(body.warnings.map(({ code, object }) => `${code} ${object}`)).toEqual([
    "unique-without-key public.users",
    "unique-without-key public.tasks",
    "null-keys public.users",
    "dominant-key 1",
  ]);
  expect(
    Object.fromEntries(body.looseForeignKeys.map(({ name, crossingRows }) => [name, crossingRows])),
  ).toEqual({
    projects_lead_fkey: [],
    comments_reader_fkey: [],
    links_b_fkey: [],
    tasks_assignee_fkey: [
      expect.stringMatching(/\(id\)=\(2\) in public.tasks of key 1 .* public.users of key 2/),
    ],
  });
  expect(body.sequences).toContainEqual({ name: "public.users_id_seq", room: String(2 ** 31 - 1 - 3) });

  const expected = Array(16).fill(0);
  const keys = await fleet
    .node("pg1")
    .query(`select id::text from tenants union all select coalesce(tenant_id::text, '') from users
    union all select tenant_id::text from projects union all select '1' from tasks`);
  for (const { id } of keys) expected[shardOf(body.draft.routing, id)]++;
  expect(body.spread.shards.map(({ rows }) => Number(rows))).toEqual(expected);
  expect(body.spread).toMatchObject({ tenants: "12001", rows: String(keys.length) });
  expect(body.spread.biggest).toHaveLength(10);
  expect(body.spread.biggest[0]).toMatchObject({ key: "1", rows: "9004" });
  expect(await fleet.node("pg1").query("select from pg_namespace where nspname = 'reshard'")).toEqual([]);
});

test("only a default that makes new values excuses a unique constraint from having the key", async () => {
  const prepare = (database) =>
    database.query(`create table fresh (tenant_id int, id uuid unique default gen_random_uuid());
      create table given (tenant_id int, author uuid unique default current_setting('app.user')::uuid)`);
  const node = await fleet.addNode({ prepare });
  const { warnings } = (await inspect(node.name, { key: "tenant_id" })).body;
  await fleet.removeNode(node);
  expect(warnings).toMatchObject([{ code: "unique-without-key", object: "public.given" }]);
});

test("a key or a schema that is not there is refused", async () => {
  expect((await inspect("pg1", { key: "x'; --" })).body.code).toBe("unknown-column");
  expect((await inspect("pg1", { key: "tenant_id", schemas: ["elsewhere"] })).body.code).toBe(
    "unknown-column",
  );
  expect((await inspect("pg1", { key: "tenant_id", schemas: ["nowhere"] })).body.code).toBe("unknown-schema");
});

test("the command's draft registers as YAML, is not overwritten, and updates the keyspace as JSON", async () => {
  const [yaml, json] = [file("app.yaml"), file("app.json")];
  const drafted = await fleet.cli("inspect", "--key", "tenant_id", "--out", yaml);
  expect(drafted).toMatchObject({ code: 0, output: expect.stringContaining("Row (id)=(2) in public.tasks") });
  expect((await fleet.cli("inspect", "--key", "id", "--out", yaml)).output).toContain("file-exists");
  expect((await fleet.cli("keyspace", "create", "-f", yaml, "--dry-run")).output).toMatch(/pg1 +0-1023/);
  expect(await fleet.must("GET", "/keyspaces")).toEqual([]);
  expect((await fleet.cli("keyspace", "create", "-f", yaml)).output).toContain("rows of 7 tables, home pg1");

  const { layout, routing } = await fleet.must("GET", "/keyspaces/app");
  const update = (more) => {
    writeFileSync(
      json,
      `\uFEFF${JSON.stringify({ name: "app", layout: { ...layout, policy: true }, ...more }, null, "\t")}`,
    );
    return fleet.cli("keyspace", "update", "-f", json);
  };
  expect((await update({ routing: { ...routing, shards: 2 } })).output).toContain("routing-fixed");
  expect((await update({ routing })).code).toBe(0);
  expect(await fleet.must("GET", "/keyspaces/app")).toMatchObject({ version: 2, layout: { policy: true } });
  await fleet.must("DELETE", "/keyspaces/app");
});

test("with no service, it reads a database by a compound key and names what must be put right", async () => {
  await using database = await createDatabase();
  await database.query(`create table teams (org text, id int, primary key (org, id));
    create table docs (id serial, org text, team int, foreign key (org, team) references teams);
    select setval('docs_id_seq', 2147000000)`);
  const args = [CLI, "inspect", "--key", "org,team", "--url-env", "DB", "--out", file("direct.json")];
  await expect(run(process.execPath, args, { env: { DB: database.url }, cwd: scratch.path })).rejects.toThrow(
    "sequence-no-room",
  );
  expect(JSON.parse(readFileSync(file("direct.json"), "utf8")).layout.tables).toEqual({
    "public.docs": ["org", "team"],
    "public.teams": ["org", "id"],
  });
});

describe.skipIf(!SAMPLES_FOLDER)("by customer_id", () => {
  async function registered(sample) {
    const node = await fleet.addNode({ prepare: (database) => loadSample(database, sample) });
    const { body } = await inspect(node.name, { key: "customer_id", name: sample.name });
    expect(body.findings).toEqual([]);
    await fleet.must("POST", "/keyspaces", body.draft);
    return body;
  }

  test("Chinook's draft registers unedited, and leaves no table behind", async () => {
    const { draft, spread } = await registered(CHINOOK);
    expect(draft.layout.tables["public.invoice_line"]).toEqual({ via: "public.invoice" });
    expect(draft.layout).toMatchObject({
      local: [],
      reference: expect.arrayContaining(["public.playlist_track"]),
    });
    expect(spread).toMatchObject({ tenants: "59", rows: String(59 + 412 + 2240) });
  });

  test("Pagila's draft registers unedited, and the report names the payment for another customer's rental", async () => {
    const { looseForeignKeys } = await registered(PAGILA);
    expect(looseForeignKeys.flatMap(({ crossingRows }) => crossingRows)).toContainEqual(
      expect.stringContaining("in public.payment_p2022_04"),
    );
  });
});

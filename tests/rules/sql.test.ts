import { installNode } from "@reshard/node";
import { rowAt } from "@reshard/replication";
import { routingSchema, shardCount, shardOf, validateRouting } from "@reshard/shardmap";
import { createDatabase, sharedNodes } from "@reshard/testkit";
import { expect, test } from "vitest";
import { keyText } from "../../packages/layouts/src/rows/tables/expressions.ts";
import { ruleSql, shardOfText } from "../../packages/layouts/src/rows/tables/rule.ts";
import { readSharding } from "../../packages/layouts/src/rows/tables/sharding.ts";
import { integers, outcome, rulesOver, sample, texts, times } from "./random.ts";

async function setUp(encoding = "UTF8") {
  const database = await createDatabase(sharedNodes()[0], { encoding });
  const client = await database.connect();
  await client.query("set client_encoding = 'UTF8'");
  await installNode(client);

  /** Each key's shard as a node computes it for a row, in a session with odd settings. */
  async function load(columns: string[], keys: unknown[][]) {
    const names = columns.map((_, i) => `c${i}`);
    await client.query(`set timezone = 'UTC'; set standard_conforming_strings = on; drop table if exists t;
      create table t (n serial, ${names.map((name, i) => `${name} ${columns[i]}`)})`);
    await client.query(
      `insert into t (${names}) select * from unnest(${columns.map((type, i) => `$${i + 1}::${type.split(" ")[0]}[]`)})`,
      columns.map((_, i) => keys.map((key) => key[i])),
    );
    const layout = { kind: "rows", tables: { "public.t": names } };
    const { tables, keyTypes } = await readSharding(client, { name: "k", layout });
    await client.query(`set timezone = 'Asia/Kathmandu'; set datestyle = 'SQL, DMY'; set standard_conforming_strings = off;
      set escape_string_warning = off; set extra_float_digits = -10`);
    return async (routing) => {
      expect(validateRouting(routing, keyTypes)).toEqual([]);
      await client.query(ruleSql(routing));
      const sql = `select ${shardOfText(routing, keyText(tables[0], rowAt("t")))} as shard from t order by n`;
      const inSql = (await client.query(sql)).rows.map(({ shard }) =>
        shard === shardCount(routing) ? "unknown-key" : shard,
      );
      const here = keys.map((key) => outcome(() => shardOf(routing, key, keyTypes)));
      expect(inSql, JSON.stringify(routing).slice(0, 2000)).toEqual(here);
      return inSql;
    };
  }
  return Object.assign(database, { client, load });
}

const days = times.map((time) => time.slice(0, 10));
const ENDS = ["infinity", "-infinity"];

test.each([
  ["text collate loose", "text", texts.UTF8, "UTF8", []],
  ["varchar", "text", texts.LATIN1, "LATIN1", []],
  ["bigint", "integer", integers, "UTF8", ["-9223372036854775808"]],
  ["timestamptz", "time", times, "UTF8", [...ENDS, "2024-10-04T05:45:00+05:45"]],
  ["timestamp", "time", times, "UTF8", ENDS],
  ["date", "time", days, "UTF8", ENDS],
])(
  "every rule gives a %s key the same shard in SQL and TypeScript",
  async (column, type, values, encoding, extras) => {
    await using database = await setUp(encoding);
    if (column.includes("loose")) {
      await database.client.query(
        "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
      );
    }
    const keys = [null, ...extras, ...(await sample(values, 400))].map((key) => [key]);
    const compare = await database.load([column], keys);
    const rules = await sample(rulesOver(type, values), 30);
    expect(new Set(rules.map(({ kind }) => kind)).size).toBe(5);
    for (const routing of rules) await compare(routing);
  },
);

test("a compound key's range and region go by its first part", async () => {
  await using database = await setUp();
  const keys = [
    [9, "z"],
    [10, "a:b"],
    [100, null],
    [null, "10"],
  ];
  const compare = await database.load(["bigint", "text"], keys);
  const ranges = [{ to: 10 }, { from: 10 }];
  expect(
    await compare(routingSchema.parse({ kind: "range", type: "integer", ranges, pins: ["100:"] })),
  ).toEqual([0, 1, 2, 0]);
  const regions = [
    { name: "eu", shards: 1, prefixes: ["10"] },
    { name: "us", shards: 1, prefixes: ["9", "100"] },
  ];
  expect(await compare(routingSchema.parse({ kind: "geo", regions }))).toEqual([1, 0, 1, "unknown-key"]);
});

test("a directory and a ring of the largest size work in SQL", async () => {
  await using database = await setUp();
  const names = Array.from({ length: 50_000 }, (_, i) => `tenant-${i}`);
  const compare = await database.load(
    ["text"],
    [...names.filter((_, i) => i % 7 === 0), "__proto__"].map((key) => [key]),
  );
  const keys = Object.values(Object.groupBy(names, (_, i) => i % 1000));
  await compare(routingSchema.parse({ kind: "directory", keys }));
  const members = names.slice(0, 666).map((name) => ({ name }));
  await compare(routingSchema.parse({ kind: "ring", members }));
});

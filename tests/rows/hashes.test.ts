import { installNode } from "@reshard/node";
import { rowAt } from "@reshard/replication";
import { hashes, shardOf } from "@reshard/shardmap";
import { createDatabase, sharedNodes } from "@reshard/testkit";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { keyText } from "../../packages/layouts/src/rows/tables/expressions.ts";
import { shardOfText } from "../../packages/layouts/src/rows/tables/rule.ts";
import { readSharding } from "../../packages/layouts/src/rows/tables/sharding.ts";

const HASHES = ["hashtext", "murmur3", "fnv1a"] as const;
const sample = (arbitrary, numRuns = 400) => fc.sample(arbitrary, { seed: 7, numRuns });
const between = (min: number, max: number) =>
  fc.integer({ min, max }).map((point) => String.fromCodePoint(point));
const TEXTS = {
  UTF8: fc.string({
    unit: fc.oneof(between(1, 0x7f), between(0x80, 0xd7ff), between(0x10000, 0x10ffff)),
    maxLength: 40,
    size: "max",
  }),
  LATIN1: fc.string({ unit: between(1, 0xff), maxLength: 40, size: "max" }),
};

async function installed(server: string, encoding: string) {
  const database = await createDatabase(server, { encoding });
  const client = await database.connect();
  await client.query("set client_encoding = 'UTF8'");
  await installNode(client);
  return Object.assign(database, { client });
}

describe.each(["UTF8", "LATIN1"])("in a %s database", (encoding) => {
  test.each([0, 1])(
    "each hash of any text is the same in SQL and TypeScript, on server %i",
    async (server) => {
      await using database = await installed(sharedNodes().at(-server), encoding);
      const keys = ["", ...(await sample(TEXTS[encoding]))];
      for (const hash of HASHES) {
        const { rows } = await database.client.query(
          `select reshard.${hash}(key) as hash from unnest($1::text[]) key`,
          [keys],
        );
        expect(rows.map((row) => Number(row.hash))).toEqual(
          keys.map((key) => hashes[hash](Buffer.from(key))),
        );
      }
    },
  );

  test("a row is in the shard that the router computes, for every type of key", async () => {
    await using database = await installed(sharedNodes()[0], encoding);
    const { client } = database;
    const values = {
      smallint: fc.integer({ min: -32768, max: 32767 }),
      integer: fc.oneof(
        fc.integer(),
        fc.nat().map((n) => `+00${n}`),
      ),
      bigint: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
      text: TEXTS[encoding],
      varchar: TEXTS[encoding],
      uuid: fc.oneof(
        fc.uuid(),
        fc.uuid().map((id) => `{${id.toUpperCase().replaceAll("-", "")}}`),
      ),
    };
    for (const types of [...Object.keys(values).map((type) => [type]), ["uuid", "text", "bigint"]]) {
      const columns = types.map((_, i) => `c${i}`);
      const keys = await sample(fc.tuple(...types.map((type) => fc.option(values[type], { freq: 20 }))), 100);
      await client.query(
        `drop table if exists t; create table t (n serial, ${columns.map((name, i) => `${name} ${types[i]}`)})`,
      );
      await client.query(
        `insert into t (${columns}) select * from unnest(${types.map((type, i) => `$${i + 1}::${type}[]`)})`,
        types.map((_, i) => keys.map((key) => key[i]?.toString() ?? null)),
      );
      for (const hash of HASHES) {
        const routing = { kind: "hash", hash, shards: 16_381 } as const;
        const layout = { kind: "rows", tables: { "public.t": columns } } as const;
        const { tables, keyTypes } = await readSharding(client, { name: "k", layout, routing });
        const { rows } = await client.query(
          `select ${shardOfText(routing, keyText(tables[0], rowAt("t")))} as shard from t order by n`,
        );
        expect(
          rows.map(({ shard }) => shard),
          `${hash} of ${types}`,
        ).toEqual(keys.map((key) => shardOf(routing, key, keyTypes)));
      }
    }
  });
});

test("FNV-1a in SQL gives the published shards", async () => {
  await using database = await installed(sharedNodes()[0], "UTF8");
  const rows = await database.query(
    "select (reshard.fnv1a(key) % 1024)::int as shard from unnest('{tenant:1,tenant:42,acme}'::text[]) key",
  );
  expect(rows.map(({ shard }) => shard)).toEqual([564, 491, 431]);
});

import { expect, test } from "vitest";
import { numbers, PAST_THE_FENCE } from "../support/damage.ts";
import { rowsOf } from "../support/judge.ts";
import { startRig } from "../support/rig.ts";
import { runIn } from "../support/shard.ts";

const holding = (table, type, value) =>
  `create table ${table} (id integer primary key, v ${type}); insert into ${table} values (7, ${value})`;

/** Values that are equal to their type, or that its hash does not tell apart. */
const LOOKALIKES = [
  ["numeric", "1.0", "1.00"],
  ["float8", "0", "'-0'"],
  ["text", "''", "null"],
  ["json", `'{"a":1}'`, `'{"a": 1}'`],
  ["jsonb", "'1.0'", "'1.00'"],
  ["interval", "'1 day'", "'24 hours'"],
  ["bpchar", "'a'", "'a '"],
  ["integer[]", "'{1}'", "'[0:0]={1}'"],
  ["integer", "0", "null"],
  ["bigint", "-1", "4294967295"],
  ["timestamptz", "'2026-12-31 02:40:00+00'", "'2026-12-31 01:28:25.032705+00'"],
];

const DAMAGE = [
  { table: "changed", harm: "update changed set v = 0 where id = 7", keys: ["(id)=(7)"] },
  { table: "deleted", harm: "delete from deleted where id = 8", keys: ["(id)=(8)"] },
  { table: "added", harm: "insert into added values (2000, 0)", keys: ["(id)=(2000)"] },
  { table: "swapped", harm: "update swapped set v = 3 - v where id < 3", keys: ["(id)=(1)", "(id)=(2)"] },
  {
    table: "bag",
    setup: "create table bag as select 1 as v",
    harm: "insert into bag values (1), (1)",
    keys: ["(v)=(1)"],
  },
  ...LOOKALIKES.map(([type, right, wrong], i) => ({
    table: `alike_${i}`,
    setup: holding(`alike_${i}`, type, right),
    harm: `update alike_${i} set v = ${wrong}`,
    keys: ["(id)=(7)"],
  })),
];

test("rows corrupted before verify are found, named and repaired, and no automatic cutover follows", async () => {
  await using rig = await startRig();
  const { fleet, target, twin } = rig;
  const shard = await rig.twinned(DAMAGE.map(({ table, setup }) => setup ?? numbers(table)).join(";"));
  const corrupt = () => runIn(target, shard.schema, PAST_THE_FENCE, ...DAMAGE.map(({ harm }) => harm));
  const move = await shard.moveUntilLastTable(corrupt, { cutover: "auto" });

  const { state, verification } = await move.reach((move) => move.state === "ready" || move.switchedAt);
  expect(Object.fromEntries(verification.mismatches.map(({ table, keys }) => [table, keys]))).toEqual(
    Object.fromEntries(DAMAGE.map(({ table, keys }) => [`${shard.schema}.${table}`, keys])),
  );
  expect({ state, ...verification }).toMatchObject({ state: "ready", ok: true, repaired: true });
  expect(await rowsOf(target, shard.schema)).toEqual(await rowsOf(twin, shard.schema));

  await move.ask("pause", "paused");
  await move.ask("resume", "ready");
  expect((await fleet.must("GET", `/keyspaces/${shard.keyspace}/map`)).shards[0].node).toBe("pg1");
  await move.ask("cutover", "switched");
  await move.ask("cleanup", "done");
});

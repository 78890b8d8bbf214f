import { QUIET, startSeveral, until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { definitionOf, rowsOf } from "../support/judge.ts";
import { type Rig, startRig } from "../support/rig.ts";
import { runIn, startMove } from "../support/shard.ts";

const stack = new AsyncDisposableStack();
let rig: Rig;
beforeAll(async () => {
  // On a shared server, a snapshot would wait for other files' transactions, and they for the locks taken here.
  const [from, to] = await startSeveral(stack, 2, { settings: QUIET });
  rig = stack.use(await startRig({ server: from }, { server: to }));
});
afterAll(() => stack.disposeAsync());

const PAST_THE_FENCE = "set session_replication_role = replica; set reshard.mover = on";
const numbers = (table) =>
  `create table ${table} (id integer primary key, v integer); insert into ${table} select i, i from generate_series(1, 1000) i`;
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

test.each([
  [
    "a row changed with the fence disabled",
    "alter table t disable trigger all; update t set v = 0 where id = 7; alter table t enable trigger all",
    "(id)=(7)",
  ],
  ["a dropped index", "drop index by_v", "lacks index by_v"],
  ["a dropped table", "drop table t", "t"],
])("%s on a copy that is ready sends the cutover back to the operator", async (_, harm, named) => {
  const { target, twin } = rig;
  const { schema, keyspace } = await rig.twinned(`${numbers("t")}; create index by_v on t (v)`);
  const move = await startMove(rig.fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  await runIn(target, schema, harm);
  const found = await move.ask(
    "cutover",
    (move) => move.switchedAt || (move.state === "ready" && !move.approved),
  );
  expect(found.state).toBe("ready");
  expect(found.verification.mismatches[0]).toMatchObject({
    table: `${schema}.t`,
    keys: expect.arrayContaining([expect.stringContaining(named)]),
  });

  await move.ask("cutover", "switched");
  await move.ask("cleanup", "done");
  expect(await rowsOf(target, schema)).toEqual(await rowsOf(twin, schema));
  expect(await definitionOf(target, schema)).toBe(await definitionOf(twin, schema));
});

test("a streamed change that misses its row names it, and the table is copied again", async () => {
  const { source, target } = rig;
  const shard = await rig.twinned(numbers("t"));
  const move = await startMove(rig.fleet, shard.keyspace, { cutover: "manual" });
  await move.reach("ready");
  await runIn(target, shard.schema, PAST_THE_FENCE, "delete from t where id = 7");
  await shard.run(source, "update t set v = 0 where id = 7");
  const { verification } = await move.reach(
    ({ state, verification }) => state === "ready" && verification.repaired,
  );
  expect(verification.mismatches).toEqual([{ table: `${shard.schema}.t`, rows: 1, keys: ["(id)=(7)"] }]);
  const { got, want } = await shard.settled(target);
  expect(got).toEqual(want);
  await move.ask("cancel", "cancelled");
});

test("tables that cannot be verified within maxSnapshotAge are split, and no snapshot outlives that", async () => {
  const { source, target, proxy } = rig;
  const maxAgeMs = 2500;
  const { schema, keyspace } = await rig.twinned(
    `${numbers("ordered")}; create table bag as select v from ordered`,
  );
  const move = await startMove(rig.fleet, keyspace, {
    maxSnapshotAge: `${maxAgeMs}ms`,
    connections: 4,
    cutover: "manual",
  });
  await move.reach("ready");
  await runIn(
    target,
    schema,
    PAST_THE_FENCE,
    "delete from ordered where id = 900; delete from bag where v = 900",
  );

  // While the copies are locked, every checksum of them runs out of time.
  const blocker = await target.connect();
  await blocker.query(`begin; lock ${schema}.ordered, ${schema}.bag`);
  const splits = new Set();
  proxy.on('(t."id") < (').then(() => splits.add("by key"));
  proxy.on(/>> 32\) & 1 = 0/).then(() => splits.add("by hash"));
  await move.ask("cutover");
  const ages = { holder: new Map(), reader: new Map() };
  const watch = async (kind, node, condition) => {
    const sessions = await node.query(`select pid || ' ' || query_start as id,
      extract(epoch from clock_timestamp() - state_change)::float8 * 1000 as age
      from pg_stat_activity where datname = current_database() and ${condition}`);
    for (const { id, age } of sessions) ages[kind].set(id, age);
    const ended = [...ages[kind]].filter(([id]) => !sessions.some((session) => session.id === id));
    // A stall can stretch any one life, but without the limit none would end.
    return ended.some(([, age]) => age > maxAgeMs / 2 && age < maxAgeMs * 1.5);
  };
  await until(async () => {
    const limited = [
      await watch(
        "holder",
        source,
        "application_name like 'reshard% snapshot' and state = 'idle in transaction'",
      ),
      await watch("reader", target, "wait_event = 'relation'"),
    ];
    return limited.every(Boolean) && ages.reader.size >= 4;
  });
  await blocker.query("rollback");

  const { verification } = await move.reach(
    ({ state, verification }) => state === "ready" && verification.repaired,
  );
  expect([...splits].sort()).toEqual(["by hash", "by key"]);
  expect(verification).toMatchObject({ ok: true, rows: "2000" });
  expect(verification.mismatches.flatMap(({ keys }) => keys).sort()).toEqual(["(id)=(900)", "(v)=(900)"]);
  await move.ask("cancel", "cancelled");
});

import { QUIET, startSeveral, until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { numbers, PAST_THE_FENCE } from "../support/damage.ts";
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

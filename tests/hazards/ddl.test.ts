import { leftovers, until } from "@reshard/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DDL_CASES } from "../support/ddl-cases.ts";
import { definitionOf, filesOf, outcomeOf, rowsOf } from "../support/judge.ts";
import { type Rig, startRig } from "../support/rig.ts";
import { startMove } from "../support/shard.ts";

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig?.[Symbol.asyncDispose]());

const cases = Object.values(DDL_CASES);
const SETUP = cases.map(({ setup }) => setup).join(";");
const ALL_DDL = cases.flatMap(({ ddl }) => ddl);
/** DDL that the move holds up for long fails. */
const IMPATIENT = "set lock_timeout = '10s'";

async function expectFollowed(move, { schema }, owner, filesBefore) {
  const { twin, source, target } = rig;
  expect((await move.read()).verification.mismatches).toEqual([]);
  expect(await rowsOf(owner, schema)).toEqual(await rowsOf(twin, schema));
  expect(await definitionOf(owner, schema)).toBe(await definitionOf(twin, schema));
  const affected = cases.flatMap(({ affected }) => affected);
  const spared = Object.entries(filesBefore).filter(([table]) => !affected.includes(table));
  const story = (await move.events("schema-changed", "retry")).join("\n");
  expect(await filesOf(owner, schema), story).toMatchObject(Object.fromEntries(spared));
  expect([...(await leftovers(source)), ...(await leftovers(target))]).toEqual([]);
}

describe("all kinds of DDL at once are followed exactly, and other tables are not copied again", () => {
  test("during the copy", async () => {
    const shard = await rig.twinned(SETUP);
    let files = {};
    const move = await shard.moveUntilLastTable(
      async () => {
        files = await filesOf(rig.target, shard.schema);
        await shard.run(
          rig.source,
          IMPATIENT,
          ...ALL_DDL.filter((sql) => !sql.includes("concurrently")),
          // CONCURRENTLY would wait for the copy's snapshot, which this test is holding open.
          "create index new_index on indexed (v)",
        );
      },
      { cutover: "auto", retain: 0 },
    );
    await move.reach("done");
    await expectFollowed(move, shard, rig.target, files);
  });

  test("when the partitions have their indexes, and their parents not yet", async () => {
    const shard = await rig.twinned(SETUP);
    let files = {};
    const held = rig.proxy.on(`ON ONLY "${shard.schema}"`, {
      // Not the check's rehearsal.
      following: "reshard.check_receiver",
      before: async () => {
        files = await filesOf(rig.target, shard.schema);
        await shard.run(rig.source, IMPATIENT, ...ALL_DDL);
        rig.proxy.cut();
      },
    });
    const move = await startMove(rig.fleet, shard.keyspace, { retain: 0 });
    await held;
    await move.reach("done");
    await expectFollowed(move, shard, rig.target, files);
  });

  test("just before the cutover", async () => {
    const shard = await rig.twinned(SETUP);
    const move = await startMove(rig.fleet, shard.keyspace, { cutover: "manual", retain: 0 });
    await move.reach("ready");
    const files = await filesOf(rig.target, shard.schema);
    await move.ask("pause", "paused");
    await shard.run(rig.source, IMPATIENT, ...ALL_DDL);
    await move.ask("resume", "ready");
    await move.ask("cutover", "done");
    await expectFollowed(move, shard, rig.target, files);
  });

  test("while the old copy is retained", async () => {
    const shard = await rig.twinned(SETUP);
    const files = await filesOf(rig.source, shard.schema);
    const move = await startMove(rig.fleet, shard.keyspace);
    await move.reach("switched");
    await shard.run(rig.target, IMPATIENT, ...ALL_DDL);
    const { got, want } = await shard.settled(rig.source, move.retired);
    expect(got).toEqual(want);
    await move.ask("rollback", "rolled-back");
    await expectFollowed(move, shard, rig.source, files);
  });
});

test("each kind of DDL by itself, while the move is ready, is followed and named in an event", async () => {
  const shard = await rig.twinned(SETUP);
  const move = await startMove(rig.fleet, shard.keyspace, { cutover: "manual", retain: 0 });
  await move.reach("ready");
  const files = await filesOf(rig.target, shard.schema);
  for (const [name, { ddl, named }] of Object.entries(DDL_CASES)) {
    const earlier = (await move.events("schema-changed")).length;
    await shard.run(rig.source, IMPATIENT, ...ddl);
    const news = async () => (await move.events("schema-changed")).slice(earlier).join(" ");
    if (named) await expect.poll(news, { message: name }).toContain(named);
    const { got, want } = await shard.settled(rig.target);
    expect(got, name).toEqual(want);
  }
  await move.reach("ready");
  await move.ask("cutover", "done");
  await expectFollowed(move, shard, rig.target, files);
});

test("a table that loses its key takes updates again once the move has noticed", async () => {
  const shard = await rig.twinned("create table t (id integer primary key); insert into t values (1)");
  const move = await startMove(rig.fleet, shard.keyspace, { cutover: "manual", retain: 0 });
  await move.reach("ready");
  await shard.run(rig.source, IMPATIENT, "alter table t drop constraint t_pkey; insert into t values (1)");
  await until(
    async () => (await outcomeOf(rig.source, `delete from ${shard.schema}.t where false`)) === "ok",
  );
  await shard.run(rig.source, "update t set id = 2");
  await move.reach("ready");
  await move.ask("cutover", "done");
  await expectFollowed(move, shard, rig.target, {});
});

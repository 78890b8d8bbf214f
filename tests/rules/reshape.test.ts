import { pinnedKeys, shardOf } from "@reshard/shardmap";
import { until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Stage, startStage } from "../rows/stage.ts";
import { startMove } from "../support/shard.ts";
import { createApp, startLoad } from "./app.ts";

let stage: Stage;
let fleet: Stage["fleet"];
beforeAll(async () => {
  stage = await startStage();
  fleet = stage.fleet;
});
afterAll(() => stage[Symbol.asyncDispose]());

async function registered(type, routing, more = {}) {
  const app = await createApp(fleet, type, routing, { nodes: ["pg1", "pg2"], ...more });
  await app.register();
  return app;
}

const enter = (node, app, shard, generation) =>
  fleet
    .node(node)
    .query("select reshard.enter($1, $2, true, $3)", [app.name, shard, generation])
    .then(
      () => "admitted",
      (error) => (error.code === "RS001" ? JSON.parse(error.detail).generation : Promise.reject(error)),
    );
const changeEnded = (app) => until(async () => !(await fleet.must("GET", `/keyspaces/${app.name}`)).changing);
const hash = { kind: "hash", shards: 2 };

test("router clients see no error and no wrong answer while a key is pinned and moved away, and the shards double and halve", async () => {
  const app = await registered("int", hash);
  const keys = [1, 2, 3, 4, 5];
  const first = await app.map();
  const shard = shardOf(first.routing, 1);
  await using load = await startLoad(fleet, app, keys);
  for (const change of [{ kind: "pin", key: "01" }, { kind: "double" }]) {
    await load.advance();
    await app.change(change);
  }
  expect(pinnedKeys((await app.map()).routing)).toEqual([{ key: "1", shard: 4 }]);
  await app.move([4], "pg3");
  await load.advance();
  // A client that still had the first rule would find none of key 1's rows there.
  expect(await enter(first.shards[shard].node, app, shard, 1)).toBe(3);

  await app.change({ kind: "halve" });
  await load.advance();
  const unpin = { kind: "merge", shards: [shard, 2] };
  expect(await app.refusal(unpin)).toBe("shards-apart");
  expect(await app.change(unpin, "?dryRun=true")).toMatchObject({ apart: [[shard, 2]], map: null });
  expect(await app.map("?version=1")).toEqual(first);
  expect((await app.map("?version=3")).shards).toHaveLength(5);
  expect((await app.map()).shards.map(({ node }) => node)).toEqual(["pg1", "pg2", "pg3"]);
  await app.expectFenced([6, 7, 8, 9, 10, 11]);
});

test("a ring gains a member where its keys are, and the new shard then moves away with just those keys", async () => {
  const ring = { kind: "ring", members: [{ name: "a" }, { name: "b" }] };
  const member = { kind: "add-member", name: "c" };
  const apart = await registered("int", ring);
  expect(await apart.refusal(member)).toBe("shards-apart");

  const app = await registered("int", ring, { placement: { pg1: [0, 1], pg2: [] } });
  const keys = Array.from({ length: 12 }, (_, i) => i + 1);
  await app.expectFenced(keys);
  const { map } = await app.change(member);
  expect(map.shards.map(({ node }) => node)).toEqual(["pg1", "pg1", "pg1"]);
  await app.move([2], "pg2");

  const tenantsOn = async (node) => {
    const sql = `select tenant from ${app.name}.orders o join ${app.name}.lines on parent = o.id order by 1`;
    return (await fleet.node(node).query(sql)).map(({ tenant }) => tenant);
  };
  const gained = keys.filter((key) => shardOf(map.routing, key) === 2);
  expect(gained).not.toEqual([]);
  expect(await tenantsOn("pg2")).toEqual(gained);
  expect(await tenantsOn("pg1")).toEqual(keys.filter((key) => !gained.includes(key)));
  await app.expectFenced(keys);
});

test("a range splits at its median and merges again, also for a transaction that began before", async () => {
  const ranges = [{ to: 100 }, { from: 100 }];
  const app = await registered(
    "bigint",
    { kind: "range", type: "integer", ranges, pins: [500] },
    { policy: true, placement: { pg1: [0], pg2: [1, 2] } },
  );
  const pg1 = fleet.node("pg1");
  expect(await app.refusal({ kind: "split", shard: 0 })).toBe("no-median");
  await pg1.query(`insert into ${app.name}.orders (tenant) select unnest('{1,2,2,3,9,9,10,20}'::int[])`);
  const old = await pg1.connect();
  await old.query(`begin isolation level repeatable read; select reshard.enter('${app.name}', 0)`);

  // Shard 2 was the pinned key's on pg2, and is now the upper part on pg1.
  expect((await app.change({ kind: "split", shard: 0 })).change).toEqual({
    kind: "split",
    shard: 0,
    at: "9",
  });
  const owned = await old.query("select reshard.owns($1, key) from unnest('{1,50,100,500}'::int[]) key", [
    app.name,
  ]);
  expect(owned.rows.map(({ owns }) => owns)).toEqual([true, true, false, false]);
  await old.query(app.insert, [50]);
  await expect(old.query(app.insert, [100])).rejects.toMatchObject({ code: "RS001" });
  await old.end();
  await app.expectFenced([8, 9, 100, 500]);

  const merge = { kind: "merge", shards: [0, 2] };
  const { map } = await app.change(merge, "?generation=2");
  expect((await app.change({ kind: "split", shard: 0, at: 9 }, "?generation=1")).map).toEqual(map);
  expect(await app.refusal({ kind: "pin", key: 1 }, "?generation=2")).toBe("map-changed");
  expect(map.routing.ranges).toMatchObject([{ to: "100" }, { from: "100" }]);
  await app.expectFenced([8, 9, 100, 500]);

  const move = await startMove(fleet, app.name, { cutover: "manual" });
  expect(await app.refusal({ kind: "pin", key: 1 })).toBe("keyspace-in-use");
  await move.ask("cancel", "cancelled");
});

test("a key that has rows is not removed, even if its first row commits during the change, and moves wait for that", async () => {
  const app = await registered("text", { kind: "directory", keys: ["a", "b"] });
  await app.change({ kind: "add-keys", shard: 1, keys: ["c", "d", "a#0", "a#1"] });
  await app.change({ kind: "salt", key: "a", count: 2 });
  await app.change({ kind: "add-shard", keys: ["e"], node: "pg1" });
  await app.expectFenced(["b", "a#1", "e"]);
  expect(await app.refusal({ kind: "remove-keys", keys: ["b"] })).toBe("key-in-use");
  expect(await app.refusal({ kind: "unsalt", key: "a" })).toBe("key-in-use");
  expect((await app.map()).generation).toBe(4);

  const [writer, idler, newcomer] = await Promise.all([1, 2, 3].map(() => fleet.node("pg2").connect()));
  await idler.query("begin");
  await writer.query("begin");
  await writer.query(app.insert, ["c"]);
  const removal = app.refusal({ kind: "remove-keys", keys: ["c", "d"] });
  await until(async () => (await app.map()).generation === 5);
  await writer.query("commit");
  expect(await removal).toBe("routing-changing");
  const { body } = await fleet.api("POST", "/moves", { keyspace: app.name, shards: [0], to: "pg2" });
  expect(body.code).toBe("routing-changing");
  await newcomer.query("begin");
  await idler.end();
  await changeEnded(app);
  await newcomer.end();
  expect([await app.acceptingNodes("c"), await app.acceptingNodes("d")]).toEqual([["pg2"], []]);
});

test.each([
  ["between two nodes", ["update reshard.members set generation", "update reshard.members set generation"]],
  ["after the map is published", ["set earlier = null"]],
])(
  "an orchestrator that dies %s stops no client, and the next finishes the change",
  async (_, statements) => {
    const app = await registered("int", { ...hash, pins: [1] }, { placement: { pg1: [0], pg2: [1, 2] } });
    await using load = await startLoad(fleet, app, [1, 2, 3, 4]);
    const died = Promise.withResolvers();
    // The first of two is the rehearsal.
    const arm = ([statement, ...later]) =>
      stage.proxy.on(statement, {
        async before() {
          if (later.length > 0) return void arm(later);
          await until(async () => (await enter("pg1", app, 0, 2)) === "admitted");
          await fleet.orchestrator.stop("SIGKILL");
          stage.proxy.cut();
          died.resolve();
        },
      });
    arm(statements);
    await Promise.all([app.change({ kind: "double" }).catch(() => {}), died.promise]);
    await load.advance();
    for (const key of [5, 6, 7, 8]) expect(await app.acceptingNodes(key)).toHaveLength(1);

    // Doctor must not take a change that is halfway for two owners.
    const holder = await fleet.control.connect();
    await holder.query("select pg_advisory_lock(hashtextextended('reshard fleet', 0))");
    await fleet.startOrchestrator({ port: fleet.orchestrator.port });
    expect((await fleet.must("GET", "/doctor")).findings).toEqual([]);
    await holder.end();
    await changeEnded(app);
    await load.advance();
    expect(await app.map()).toMatchObject({ generation: 2, routing: { shards: 4 } });
    expect([await enter("pg1", app, 0, 1), await enter("pg2", app, 1, 1)]).toEqual([2, 2]);
    await app.expectFenced([5, 6, 7, 8]);
  },
);

test("a node that missed a change catches up, by doctor or by the first move to it", async () => {
  const app = await registered("int", hash, { placement: { pg1: [0, 1], pg2: [] } });
  const changeWithout = async (change) => {
    stage.proxy.cut({ refuse: true });
    await app.change(change).finally(() => stage.proxy.heal());
  };
  await changeWithout({ kind: "pin", key: 1 });
  const { fixed, findings } = await fleet.must("POST", "/doctor/fix");
  expect({ fixed, findings }).toMatchObject({
    fixed: [{ code: "routing-behind", object: "pg2" }],
    findings: [],
  });
  await changeWithout({ kind: "double" });
  await app.expectFenced([1, 2]);
  await app.move([4], "pg2");
  expect(await enter("pg2", app, 4, 3)).toBe("admitted");
  await app.expectFenced([1, 2, 3]);
});

test("doctor brings a map from before a change up to the nodes' rule, and no change builds on it till then", async () => {
  const app = await registered("int", hash);
  const { map } = await app.change({ kind: "double" });
  await fleet.control.query(`delete from reshard_control.placements where keyspace = '${app.name}' and version > 1;
    delete from reshard_control.map_versions where keyspace = '${app.name}' and version > 1;
    update reshard_control.keyspaces k set version = 1, generation = 1, routing = v.routing
    from reshard_control.map_versions v where keyspace = name and name = '${app.name}'`);
  expect(await app.refusal({ kind: "pin", key: 1 })).toBe("ownership-mismatch");
  expect(await fleet.must("POST", "/doctor/fix")).toMatchObject({
    fixed: [{ code: "map-behind" }],
    findings: [],
  });
  expect(await app.map()).toEqual({ ...map, version: expect.any(Number) });
});

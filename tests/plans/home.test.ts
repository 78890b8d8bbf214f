import { setTimeout as sleep } from "node:timers/promises";
import { type Fleet, leftovers, until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { refuseAtHomeSql } from "../../packages/layouts/src/rows/references/home.ts";
import { open } from "../router/open.ts";
import { type App, createApp, expectSoon, type Stage, startStage, tenantsOf } from "../rows/stage.ts";
import { outcomeOf } from "../support/judge.ts";
import { propose } from "./support.ts";

const DDL = `
  create table plans (id serial primary key, code text unique);
  create table rates (id integer generated always as identity, day integer, primary key (id, day)) partition by range (day);
  create table rates_all partition of rates default;
  create table jobs (id serial primary key);
  create table orders (id bigserial primary key, tenant integer, plan integer references plans);
  insert into plans (code) values ('first'); insert into jobs default values`;

let stage: Stage;
let fleet: Fleet;
let app: App;
beforeAll(async () => {
  stage = await startStage();
  ({ fleet } = stage);
  app = await createApp(fleet, DDL, {
    tables: { orders: "tenant" },
    reference: ["plans", "rates"],
    local: ["jobs"],
  });
  await app.move([1], "pg2");
  await app.move([2], "pg3");
});
afterAll(() => stage?.[Symbol.asyncDispose]());

/** The heir's sequences are set in the pause that commits. */
const BEFORE_COMMIT = "select setval($1, $2)";

const ask = (node, maxPauseMs = 2000) =>
  fleet.api("POST", `/keyspaces/${app.name}/home`, { node, maxPauseMs });
const keyspace = () => fleet.must("GET", `/keyspaces/${app.name}`);
const codesOn = async (node) =>
  (await app.query(fleet.node(node), "select code from plans")).map(({ code }) => code).sort();

/** Asks again for as long as the feed is starting. */
const settled = (node, maxPauseMs?) =>
  until(
    async () => {
      const { body } = await ask(node, maxPauseMs);
      return !["home-not-ready", "home-busy"].includes(body.code) && body;
    },
    { intervalMs: 100 },
  );

/** The nodes that take a write to the reference tables. */
async function writable() {
  const takes = async (node, table) => {
    const outcome = await outcomeOf(node, `delete from ${app.name}.${table} where false`);
    expect(["ok", "RS001"]).toContain(outcome);
    return outcome === "ok" ? [node.name] : [];
  };
  const tries = fleet.nodes.flatMap((node) =>
    ["plans", "rates", "rates_all"].map((table) => takes(node, table)),
  );
  return [...new Set((await Promise.all(tries)).flat())];
}

/** Writes reference rows through a router, and orders that refer to one on two nodes. */
async function startLoad(label) {
  const router = await open(
    fleet,
    app.name,
    { options: `-c search_path=${app.name}` },
    { deadlineMs: 90_000 },
  );
  const [written, errors] = [[], []];
  let [running, count] = [true, 0];
  async function addPlan() {
    const code = `${label} ${count++}`;
    await router.homeTransaction(async (client) => {
      await client.query("insert into rates (day) values (1)");
      await client.query("insert into plans (code) values ($1)", [code]);
    });
    written.push(code);
  }
  const addOrder = (tenant) => () =>
    router.query(tenant, "insert into orders (tenant, plan) values ($1, 1)", [tenant]);
  const loops = [addPlan, addPlan, ...tenantsOf().slice(1, 3).map(addOrder)].map(async (step) => {
    for (; running; await sleep(25)) await step().catch((error) => errors.push(error.message));
  });
  async function stop() {
    running = false;
    await Promise.all(loops);
    await router.close();
  }
  return {
    async advance() {
      const goal = written.length + 5;
      await until(async () => written.length >= goal || errors.length > 0);
    },
    /** Stops, and expects exactly the acknowledged writes on the nodes. */
    async judge(...nodes) {
      await stop();
      expect(errors).toEqual([]);
      const own = async (node) => (await codesOn(node)).filter((code) => code.startsWith(label));
      for (const node of nodes) await expectSoon(() => own(node), written.toSorted(), node);
    },
    [Symbol.asyncDispose]: stop,
  };
}

test("a hold, a node with no shard and a copy that differs all leave the home where it is", async () => {
  await fleet.addNode({ name: "spare" });
  expect((await ask("spare")).body.code).toBe("invalid-home");
  await fleet.removeNode(fleet.node("spare"));
  expect((await fleet.cli("keyspace", "home", app.name, "pg1")).output).toContain("the home already");

  const hold = await fleet.must("POST", "/holds", { keyspace: app.name, reason: "backup", ttlMs: 300_000 });
  await until(async () => (await ask("pg2")).body.message.includes("backup"));
  await fleet.must("DELETE", `/holds/${hold.id}`);

  await app.query(
    fleet.node("pg2"),
    "set local session_replication_role = replica; set local reshard.mover = on; update plans set code = 'other'",
  );
  expect(await settled("pg2")).toMatchObject({ code: "reference-differs" });
  await expectSoon(() => codesOn("pg2"), ["first"]);
  expect([(await keyspace()).layout.home, await writable()]).toEqual(["pg1", ["pg1"]]);
});

test("a crash just before the commit point leaves the home where it is, and its writers go on", async () => {
  await using load = await startLoad("crash");
  const { orchestrator } = fleet;
  const crashed = stage.proxy.on(BEFORE_COMMIT, { before: () => orchestrator.stop("SIGKILL") });
  const asking = until(() => ask("pg2", 30_000).then(({ status }) => status === 200, Boolean), {
    intervalMs: 100,
  });
  await Promise.all([crashed, asking]);
  expect(await fleet.control.query("select heir from reshard_control.keyspaces")).toEqual([{ heir: "pg2" }]);
  await load.advance();
  expect(await writable()).toEqual(["pg1"]);

  await fleet.startOrchestrator({ port: orchestrator.port });
  await until(async () => (await keyspace()).heir === null);
  expect([(await keyspace()).layout.home, await writable()]).toEqual(["pg1", ["pg1"]]);
  await load.judge("pg1", "pg2", "pg3");
});

test("a handover that another orchestrator has taken for dead still opens the heir if it commits", async () => {
  // As that one does, once this one's lock has gone with its connection to the control database.
  const written = stage.proxy.on(BEFORE_COMMIT, {
    before: () => fleet.control.query("update reshard_control.keyspaces set heir = null"),
  });
  expect(await settled("pg2", 30_000)).toMatchObject({ home: "pg2" });
  await written;
  expect([(await keyspace()).layout.home, await writable()]).toEqual(["pg2", ["pg2"]]);
  expect(await settled("pg1")).toMatchObject({ home: "pg1" });
});

test("the database ends the pause at its budget though reshard is frozen, and a later try commits", async () => {
  const signal = (name) => fleet.orchestrator.signal(name);
  const frozen = stage.proxy.on(BEFORE_COMMIT, { before: () => signal("SIGSTOP") });
  const asking = settled("pg2");
  await frozen;
  await app
    .query(fleet.node("pg1"), "insert into plans (code) values ('frozen')")
    .finally(() => signal("SIGCONT"));
  expect(await asking).toMatchObject({ home: "pg2" });
  expect([await writable(), await codesOn("pg2")]).toEqual([["pg2"], expect.arrayContaining(["frozen"])]);
  expect(await settled("pg1")).toMatchObject({ home: "pg1" });
});

test("a commit whose reply is lost is found on the old home, and finished by the same request", async () => {
  // Only pg2 is behind the proxy.
  expect(await settled("pg2")).toMatchObject({ home: "pg2" });
  const lost = stage.proxy.on(/homeEpoch[^\0]*; commit\0/, { dropReply: true });
  expect(await settled("pg1")).toMatchObject({ home: "pg1", pauseMs: expect.any(Number) });
  await lost;
  expect([(await keyspace()).heir, await writable()]).toEqual([null, ["pg1"]]);
});

test("a long write to a reference table puts the handover off, and other writers go on", async () => {
  const writer = await fleet.node("pg1").connect();
  await using _ = { [Symbol.asyncDispose]: () => writer.end() };
  // It writes no row, so it holds up no slot of the shared server.
  await writer.query(`begin; delete from ${app.name}.rates where false`);
  let isAsking = true;
  const asking = until(async () => {
    const { body } = await ask("pg3");
    return body.code !== "home-not-ready" && body;
  }).finally(() => {
    isAsking = false;
  });
  for (; isAsking; await sleep(500)) expect(await writable()).toEqual(["pg1"]);
  expect(await asking).toMatchObject({
    code: "home-busy",
    message: expect.stringContaining(`the transaction of pid ${writer.processID} on pg1`),
  });
  await writer.query("commit");
  expect(await settled("pg3")).toMatchObject({ home: "pg3" });
  expect(await settled("pg1")).toMatchObject({ home: "pg1" });
});

test("under load the home goes to another node and back, and the other nodes follow", async () => {
  await using load = await startLoad("trip");
  for (const node of ["pg2", "pg1"]) {
    await load.advance();
    expect(await settled(node)).toMatchObject({ home: node, warnings: [{ code: "local-tables-stay" }] });
    expect(await writable()).toEqual([node]);
    await expect(app.query(fleet.node("pg3"), "delete from plans")).rejects.toMatchObject({
      hint: `Write to it on node ${node}.`,
    });
    await expect(fleet.node(node).query(refuseAtHomeSql(app.name, node))).rejects.toThrow("the home");
  }
  await load.advance();
  await load.judge("pg1", "pg2", "pg3");
});

test("a drain of the home outlives a crash after the commit point, the doctor knows the new home, and the old can be removed", async () => {
  const [old, heir] = [fleet.node("pg1"), fleet.node("pg2")];
  await using load = await startLoad("drain");
  const request = { keyspace: app.name, goal: "drain", node: "pg1", nodes: ["pg2"], maxPauseMs: 2000 };
  const plan = await propose(fleet, request);
  expect(plan.warnings.map(({ code }) => code)).toContain("local-tables-stay");
  await plan.ask("start", "switched");
  const hold = await fleet.must("POST", "/holds", { keyspace: app.name, reason: "backup", ttlMs: 300_000 });
  await plan.ask("cleanup", ({ waitingFor }) => waitingFor?.includes("backup"));

  // This keeps the heir from being opened, and stops neither the feed nor the orders.
  const blocker = await heir.connect();
  await blocker.query(`begin; lock ${app.name}.plans in row exclusive mode`);
  await fleet.must("DELETE", `/holds/${hold.id}`);
  await until(async () => (await writable()).length === 0, { intervalMs: 100 });
  const { port } = new URL(fleet.url);
  await fleet.orchestrator.stop("SIGKILL");
  await blocker.end();
  await fleet.startOrchestrator({ port: Number(port) });
  await plan.reach("done");
  await load.advance();
  await load.judge("pg2", "pg3");
  expect(await writable()).toEqual(["pg2"]);

  // As after a restore of the control database: feeds start from the old home, which lacks the latest rows.
  const feeds = () => fleet.must("GET", `/keyspaces/${app.name}/references`);
  const onlyFeed = () =>
    expectSoon(
      async () => (await feeds()).map(({ home, node, current }) => [home, node, current]),
      [["pg2", "pg3", true]],
    );
  await onlyFeed();
  await app.query(heir, "insert into plans (code) values ('latest')");
  const latest = await codesOn("pg2");
  await expectSoon(() => codesOn("pg3"), latest);
  await fleet.control.query(
    `update reshard_control.keyspaces set layout = jsonb_set(layout::jsonb, '{home}', '"pg1"')::json`,
  );
  await expectSoon(
    async () => (await feeds()).map(({ waitingFor }) => waitingFor),
    Array(2).fill("pg1 to be the home"),
  );
  const { layout } = await keyspace();
  for (const { body } of [
    await fleet.api("POST", "/moves", { keyspace: app.name, shards: [1], to: "pg1" }),
    await fleet.api("PATCH", `/keyspaces/${app.name}`, { layout }),
  ])
    expect(body.code).toBe("ownership-mismatch");
  expect(await writable()).toEqual(["pg2"]);
  expect([await codesOn("pg2"), await codesOn("pg3")]).toEqual([latest, latest]);
  expect((await fleet.must("POST", "/doctor/fix")).fixed).toMatchObject([{ code: "home-behind" }]);
  expect((await keyspace()).layout.home).toBe("pg2");

  await onlyFeed();

  await fleet.control.query("delete from reshard_control.keyspaces");
  await fleet.must("POST", "/doctor/fix");
  expect((await keyspace()).layout.home).toBe("pg2");
  await app.query(heir, "insert into plans (code) values ('rebuilt')");
  await expectSoon(() => codesOn("pg3"), await codesOn("pg2"));

  await fleet.must("DELETE", "/nodes/pg1");
  expect(await leftovers(old)).toEqual([]);
  expect(await app.query(old, "select id from jobs")).toEqual([{ id: 1 }]);
  expect((await fleet.must("GET", "/doctor")).findings).toEqual([]);
});

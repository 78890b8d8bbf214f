import { audit, until, withSession } from "@reshard/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { GATE, OPEN_SHARDS } from "../faults/steps.ts";
import { outcomeOf } from "../support/judge.ts";
import { type Hosts, startHosts } from "./hosts.ts";

let hosts: Hosts;
beforeAll(async () => {
  hosts = await startHosts();
});
afterAll(() => hosts?.[Symbol.asyncDispose]());

async function expectIntact({ bank, write }, move, verb, state) {
  await write();
  expect((await move.ask(verb, state)).verification.mismatches).toEqual([]);
  expect((await audit(bank)).problems).toEqual([]);
}

const sum = async (node, table) =>
  (await node.query(`select sum(balance * id) as sum from ${table} where id <= 100`))[0].sum;
const touch = (node, table) => outcomeOf(node, `update ${table} set balance = balance where id = 1`);

describe.each(["schemas", "rows"])("in the %s layout", (layout) => {
  test("a copy is not trusted after either node is promoted in the middle of the move", async () => {
    const { source, target } = hosts;
    await using app = await hosts.openBank(layout);
    await Promise.all([source.follow(), target.follow()]);
    const move = await app.move({ cutover: "manual" });
    await move.reach("ready");
    const streamed = () =>
      until(async () => (await sum(target.node, app.accounts)) === (await sum(source.node, app.accounts)));
    const copyAgainAfter = async (host) => {
      const earlier = (await move.events("failover", "state")).length;
      await host.failOver();
      await move.reach(async () =>
        /copied again.*ready/.test(String((await move.events("failover", "state")).slice(earlier))),
      );
      await host.settled();
    };

    // The target's standby misses rows that the slot has let go of.
    await target.cutOffStandby();
    await app.write();
    await streamed();
    await copyAgainAfter(target);

    // The target has a write that the promoted source never got.
    await source.cutOffStandby();
    await source.node.query(`update ${app.accounts} set balance = balance + 1 where id = 1`);
    await streamed();
    await copyAgainAfter(source);

    await move.ask("cutover", "switched");
    await expectIntact(app, move, "cleanup", "done");
  });

  test("no write is lost when the source or the target is promoted just after a commit point", async () => {
    const { source, target } = hosts;
    await using app = await hosts.openBank(layout);
    const crashBeforeEnabling = (receiver) =>
      receiver.proxy.on(OPEN_SHARDS, { before: () => target.failOver().then(() => receiver.proxy.cut()) });

    await target.follow();
    const workload = await app.load();
    const promotedTarget = crashBeforeEnabling(target);
    const move = await app.move();
    await promotedTarget;
    expect((await move.reach("switched")).handover.to.node).toBe("pg2");
    await workload.advance(3);

    await target.follow();
    const promotedSource = crashBeforeEnabling(source);
    await move.ask("rollback");
    await promotedSource;
    await move.reach("rolled-back");
    await workload.stop();
    await expectIntact(app, move, "rollback", "rolled-back");
  });

  test("a promoted source that never got the commit point is fenced by the later epoch", async () => {
    const { fleet, source, target } = hosts;
    await using app = await hosts.openBank(layout);
    const move = await app.move({ cutover: "manual", ignoreStandbys: ["spare"] });
    await move.reach("ready");
    await source.follow();
    await source.cutOffStandby();
    // Once before the control database has heard of the cutover, and once after.
    const inDoubt =
      layout === "schemas" &&
      target.proxy.on(OPEN_SHARDS, { replied: () => source.failOver().then(() => target.proxy.cut()) });
    await move.ask("cutover", ({ switchedAt }) => switchedAt);
    await (inDoubt || app.write().then(() => source.failOver()));
    await source.settled();
    expect([await touch(source.node, app.accounts), await touch(target.node, app.accounts)]).toEqual([
      "RS001",
      "ok",
    ]);
    await move.reach("done");
    // It may have taken writes before it was fenced, so its rows stay.
    expect(await source.node.query(`select from ${app.accounts} where id <= 100`)).toHaveLength(100);
    expect((await fleet.must("GET", `/keyspaces/${app.keyspace}/map`)).shards[0]).toEqual({
      id: 0,
      node: "pg2",
      epoch: 2,
    });
    expect((await audit(app.bank)).problems).toEqual([]);
  });

  test("a promoted target that lacks the last writes is not opened, and the source can claim the shard back", async () => {
    const { fleet, source, target } = hosts;
    await using app = await hosts.openBank(layout);
    const move = await app.move({ cutover: "manual", ignoreStandbys: ["*"] });
    await move.reach("ready");
    await target.follow();
    await target.cutOffStandby();
    await app.write();
    await move.ask("cutover", "switched");
    const claim = () => fleet.api("POST", "/nodes/pg1/claim", { keyspace: app.keyspace, shards: [0] });
    expect((await claim()).body.code).toBe("shard-has-owner");
    await app.write();
    const kept = layout === "rows" ? app.keyspace : move.retired;
    const countIn = async (node, schema) =>
      (
        await node.query(
          `select (select count(*) from ${schema}.appends) + (select count(*) from ${schema}.transfers) as n`,
        )
      )[0].n;
    await until(
      async () =>
        (await countIn(source.node, kept)) === (await countIn(target.node, app.bank.shards[0].schema)),
    );

    await target.failOver();
    await move.reach(({ error }) => error?.code === "copy-incomplete");
    expect([await touch(source.node, app.accounts), await touch(target.node, app.accounts)]).toEqual([
      "RS001",
      "RS001",
    ]);
    expect(await claim()).toMatchObject({
      status: 200,
      body: { shards: [{ id: 0, node: "pg1", epoch: 3 }] },
    });
    await move.reach("rolled-back");
    await expectIntact(app, move, "rollback", "rolled-back");
  });
});

test("a standby that dies in the pause calls that try off, and the move says what it waits for", async () => {
  const { source, target } = hosts;
  await using app = await hosts.openBank("schemas");
  await target.follow();
  await using workload = await app.load();
  const died = source.proxy.on(GATE, { before: () => target.standby.stop({ immediate: true }) });
  const move = await app.move({ maxPauseMs: 1500 });
  await died;
  await move.reach(
    ({ progress, switchedAt }) => switchedAt || progress.waitingFor?.includes("standby spare of pg2"),
  );
  await workload.advance();
  expect((await move.read()).switchedAt).toBeNull();

  await target.standby.start();
  await move.reach("switched");
  await workload.stop();
  await expectIntact(app, move, "cleanup", "done");
  await target.dropStandby();
});

test("a move follows a node to a new URL, once the old primary has stopped", async () => {
  const { fleet, target } = hosts;
  await using app = await hosts.openBank("rows");
  await target.follow();
  const move = await app.move({ cutover: "manual", ignoreStandbys: ["spare"] });
  await move.reach("ready");
  await target.cutOffStandby();
  const [former, promoted] = [target.primary, target.standby];
  const url = Object.assign(new URL(target.node.url), { port: String(promoted.port) }).href;
  const repoint = async (to) => (await fleet.api("PATCH", "/nodes/pg2", { url: to })).body;
  await target.failOver({ port: promoted.port });
  await former.start();
  expect((await repoint(url)).code).toBe("still-primary");
  await move.ask("pause", "paused");
  await withSession(former.url, async (admin) => {
    const open = (flag) => admin.query(`alter role current_user ${flag}`);
    await open("nologin");
    const { code } = await repoint(url);
    await open("login");
    expect(code, "a server that turns reshard away is not down").toBe("still-primary");
  });
  await former.stop();
  await move.ask("resume");
  const { timeline } = await fleet.must("GET", "/nodes/pg2");
  expect(await repoint(url)).toMatchObject({ timeline: timeline + 1 });
  await former.start();
  expect((await repoint(target.node.registeredUrl)).code).toBe("stale-primary");
  await former.stop();
  await move.reach("ready");
  await move.ask("cutover", "switched");

  // The other tests' clients know the node by its first address.
  await promoted.stop();
  await promoted.start({ port: former.port });
  await repoint(target.node.registeredUrl);
  await expectIntact(app, move, "cleanup", "done");
});

test("a node is rebuilt from a backup at a new URL: it loses what has left it, and claims what is lost", async () => {
  const { fleet, source, target } = hosts;
  await using app = await hosts.openBank("schemas");
  await source.follow();
  await source.cutOffStandby();
  for (const request of [{ shards: [0, 1] }, { shards: [1], to: "pg1" }])
    await (await app.move({ ...request, retain: 0, ignoreStandbys: ["*"] })).reach("done");
  const url = Object.assign(new URL(source.node.url), { port: String(source.standby.port) }).href;
  const repoint = (more = {}) => fleet.api("PATCH", "/nodes/pg1", { url, clientUrl: null, ...more });
  const onBackup = (shard) =>
    withSession(url, (client) => touch(client, `${app.bank.shards[shard].schema}.accounts`));
  const former = source.primary;
  await source.failOver({ port: source.standby.port });
  await former.start();

  expect((await repoint()).body.code).toBe("different-database");
  expect([await onBackup(0), await onBackup(1)]).toEqual(["ok", "ok"]);
  expect((await repoint({ force: true })).status).toBe(200);
  expect(await onBackup(0)).toBe("RS001");
  expect(await touch(source.node, `${app.bank.shards[1].schema}.accounts`)).toBe("RS001");

  expect(await fleet.cli("node", "claim", "pg1", app.keyspace, "--shards", "1", "--yes")).toMatchObject({
    code: 0,
  });
  await source.settled();
  expect([await onBackup(1), await touch(target.node, app.accounts)]).toEqual(["ok", "ok"]);
  await (await app.move({ shards: [1], retain: 0 })).reach("done");
});

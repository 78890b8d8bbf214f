import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { moveNames } from "@reshard/node";
import { createRouter } from "@reshard/router";
import {
  audit,
  createBank,
  leftovers,
  makeScratch,
  sharedNodes,
  startFleet,
  startProxy,
  startWorkload,
  until,
} from "@reshard/testkit";
import { describe, expect, test } from "vitest";
import { OPEN_SHARDS } from "./faults/steps.ts";

/** Two nodes, the second behind a proxy, and a control database that can be backed up and restored. */
async function startClinic() {
  const stack = new AsyncDisposableStack();
  const folder = stack.use(makeScratch("doctor")).path;
  const proxy = stack.use(await startProxy(sharedNodes()[1]));
  const fleet = stack.use(await startFleet({ nodes: 1 }));
  await fleet.addNode({ server: sharedNodes()[1], rewriteUrl: proxy.rewriteUrl });
  const [pg1, pg2] = fleet.nodes;
  const ask = async (id, verb, state) => {
    await fleet.must("POST", `/moves/${id}/${verb}`);
    return fleet.waitForMove(id, state);
  };
  return {
    fleet,
    proxy,
    pg1,
    pg2,
    ask,
    async move(shards, to, state, more = {}) {
      const request = {
        keyspace: "bank",
        shards,
        to,
        ...(state === "ready" && { cutover: "manual" }),
        ...more,
      };
      const { id } = await fleet.must("POST", "/moves", request);
      if (state) await fleet.waitForMove(id, state === "done" ? "switched" : state);
      if (state === "done") await ask(id, "cleanup", "done");
      return id;
    },
    /** Returns the way back to this moment. */
    async backUp() {
      const file = join(folder, `${randomUUID()}.sql`);
      await fleet.control.dump("--schema=reshard_control", `--file=${file}`);
      return async ({ worker = true } = {}) => {
        const { port } = fleet.orchestrator;
        await fleet.orchestrator.stop("SIGKILL");
        // A statement of the dead process that is still running could deadlock with the DROP.
        await until(async () => (await fleet.control.query(SERVICE_SESSIONS)).length === 0);
        await fleet.control.query("drop schema reshard_control cascade");
        await fleet.control.load(file);
        await fleet.startOrchestrator({ port, worker });
      };
    },
    examine: async () => (await fleet.must("GET", "/doctor")).findings,
    fix: () => fleet.must("POST", "/doctor/fix"),
    async expectHealthy(bank, owners) {
      expect(await this.examine()).toEqual([]);
      expect((await bank.map()).shards.map(({ node }) => node)).toEqual(owners);
      expect((await audit(bank)).problems).toEqual([]);
      // The feed of the rows layout has its slot and publication on the home, and the fence stays.
      const feeds = bank.layout === "rows" ? await fleet.control.query(LIVE_FEEDS) : [];
      const ofMoves = (thing) =>
        /reshard_[0-9a-f]{12}/.test(thing) && !feeds.some(({ tag }) => thing.includes(tag));
      for (const node of fleet.nodes) expect((await leftovers(node)).filter(ofMoves)).toEqual([]);
    },
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

const SERVICE_SESSIONS = `select from pg_stat_activity
  where datname = current_database() and starts_with(application_name, 'reshard')`;
const LIVE_FEEDS = `select right(id::text, 12) as tag from reshard_control.moves
  where kind = 'reference' and finished_at is null`;
const codes = (findings) => [...new Set(findings.map(({ code }) => code))].sort();

describe.each(["schemas", "rows"])("the %s layout", (layout) => {
  test("healthy moves give no findings and are not touched, in any phase", async () => {
    await using clinic = await startClinic();
    const bank = await createBank(clinic.fleet, { layout });
    await using workload = await startWorkload(bank, { paceMs: 20 });
    const reports = [];
    const midCutover = clinic.proxy.on(OPEN_SHARDS, {
      before: async () => reports.push(await clinic.fix()),
    });
    let over = false;
    const watching = (async () => {
      for (; !over; await sleep(200)) reports.push(await clinic.fix());
    })();
    const id = await clinic.move([0], "pg2", "switched");
    await midCutover;
    await clinic.ask(id, "rollback", "rolled-back");
    over = true;
    await watching;
    await workload.stop();
    expect(reports.filter(({ fixed, findings }) => fixed.length + findings.length > 0)).toEqual([]);
    await clinic.expectHealthy(bank, ["pg1", "pg1"]);
  });

  test("a restored control database learns of finished, retained and unfinished moves", async () => {
    await using clinic = await startClinic();
    const { fleet } = clinic;
    const bank = await createBank(fleet, { layout, shards: 5, accounts: 100 });
    const known = [await clinic.move([0], "pg2", "switched"), await clinic.move([1], "pg2", "ready")];
    const restore = await clinic.backUp();
    await clinic.ask(known[0], "cleanup", "done");
    await clinic.ask(known[1], "cutover", "switched");
    await clinic.move([2], "pg2", "done");
    const [retained, early] = [
      await clinic.move([3], "pg2", "switched"),
      await clinic.move([4], "pg2", "ready"),
    ];
    await using workload = await startWorkload(bank, { paceMs: 20 });
    const seen = (await bank.map()).version;
    await restore({ worker: false });

    const router = await createRouter({ url: fleet.url, token: fleet.token, keyspace: "bank" });
    await using _ = { [Symbol.asyncDispose]: () => router.close() };
    const { code, output } = await fleet.cli("doctor", "--json");
    expect(code).toBe(6);
    expect(codes(JSON.parse(output).findings)).toEqual(
      expect.arrayContaining([
        "map-behind",
        "move-behind",
        "orphan-publication",
        "orphan-rows",
        "orphan-slot",
      ]),
    );
    expect(await fleet.cli("doctor", "--fix", "--yes")).toMatchObject({
      code: 0,
      output: expect.stringContaining("Fixed:"),
    });
    await until(() => router.route(bank.shards[2].key).node === "pg2", { timeoutMs: 20_000 });
    expect(router.route(bank.shards[2].key).version).toBeGreaterThan(seen);

    await fleet.startWorker();
    await fleet.waitForMove(known[0], "done");
    await fleet.waitForMove(early, "cancelled");
    await clinic.ask(known[1], "cleanup", "done");
    await clinic.ask(retained, "rollback", "rolled-back");
    await workload.advance(3).then(workload.stop);
    await clinic.expectHealthy(bank, ["pg2", "pg2", "pg2", "pg1", "pg1"]);
  });

  test("a lost move that had passed its commit point rolls forward, in a keyspace that the backup lacks", async () => {
    await using clinic = await startClinic();
    const { fleet, pg1, pg2, proxy } = clinic;
    const restore = await clinic.backUp();
    const bank = await createBank(fleet, { layout, accounts: 100 });
    const { schema } = bank.shards[0];
    const { layout: shape, routing } = await bank.map();
    if (layout === "schemas") await pg1.query(`create sequence ${schema}.tickets`);
    const id = await clinic.move([0], "pg2", "ready");
    const caught = proxy.on(OPEN_SHARDS, {
      async before() {
        if (layout === "schemas")
          await pg1.query(`select setval('${moveNames(id).retired(0)}.tickets', 777777)`);
        await fleet.orchestrator.stop("SIGKILL");
        proxy.cut();
      },
    });
    await fleet.api("POST", `/moves/${id}/cutover`).catch(() => {});
    await caught;
    await restore();
    await expect(pg2.query("select reshard.enter('bank', 0)")).rejects.toMatchObject({ code: "RS001" });
    expect(codes(await clinic.examine())).toContain("handover-unfinished");

    const { findings } = await clinic.fix();
    await pg2.query("select reshard.enter('bank', 0)");
    if (layout === "schemas") {
      expect(Number((await pg2.query(`select nextval('${schema}.tickets') n`))[0].n)).toBeGreaterThan(777777);
      expect(findings[0]).toMatchObject({
        code: "unregistered-keyspace",
        hint: expect.stringContaining("bank_1"),
      });
      await fleet.must("POST", "/keyspaces", { name: "bank", layout: shape, routing });
      await clinic.fix();
    }
    expect((await bank.map()).version).toBeGreaterThan(1000);
    await clinic.ask(id, "cleanup", "done");
    await clinic.expectHealthy(bank, ["pg2", "pg1"]);
  });

  test("of two owners the earlier is fenced, and keeps its data", async () => {
    await using clinic = await startClinic();
    const { fleet, pg1, pg2 } = clinic;
    const bank = await createBank(fleet, { layout, accounts: 100 });
    const restore = await clinic.backUp();
    const id = await clinic.move([0], "pg2", "ready");
    await restore({ worker: false });
    // As after a failover of the source to a standby that never got the commit point.
    await pg2.query(`select reshard.open_shards(move, attempt, 'bank', '[{"id": 0, "epoch": 2}]', 'pg2', '[]')
      from reshard.attempts where move = '${id}'`);
    const accounts = `${bank.shards[0].schema}.accounts`;
    const write = `update ${accounts} set balance = balance where id = 1`;
    await pg1.query(write);

    expect(codes((await clinic.fix()).fixed)).toContain("two-owners");
    await expect(pg1.query(write)).rejects.toMatchObject({
      code: "RS001",
      detail: expect.stringContaining("pg2"),
    });
    await pg2.query(write);
    expect((await bank.map()).shards[0]).toEqual({ id: 0, node: "pg2", epoch: 2 });
    await fleet.startWorker();
    await fleet.waitForMove(id, "done");
    await expect(pg1.query(write)).rejects.toMatchObject({ code: "RS001" });
    expect(await pg1.query(`select from ${accounts} where id <= 100`)).toHaveLength(100);
    expect(codes(await clinic.examine())).toEqual(layout === "schemas" ? ["stale-copy"] : []);
  });
});

test("a rollback that had passed its commit point is finished, though the backup has the move as switched", async () => {
  await using clinic = await startClinic();
  const { fleet, pg2, proxy } = clinic;
  const bank = await createBank(fleet, { accounts: 100, nodes: [pg2] });
  const id = await clinic.move([0], "pg1", "switched");
  const restore = await clinic.backUp();
  const caught = proxy.on(OPEN_SHARDS, {
    before: () => fleet.orchestrator.stop("SIGKILL").then(() => proxy.cut()),
  });
  await fleet.must("POST", `/moves/${id}/rollback`);
  await caught;
  await restore({ worker: false });
  expect(codes((await clinic.fix()).fixed)).toEqual(["handover-unfinished", "map-behind", "move-behind"]);
  await fleet.startWorker();
  await fleet.waitForMove(id, "rolled-back");
  await clinic.expectHealthy(bank, ["pg2", "pg2"]);
});

test("an old copy stays while its owner is unregistered or does not answer", async () => {
  await using clinic = await startClinic();
  const { fleet, pg1, pg2, proxy } = clinic;
  const bank = await createBank(fleet, { accounts: 100 });
  await fleet.must("DELETE", "/nodes/pg2");
  const restore = await clinic.backUp();
  const register = () => fleet.must("POST", "/nodes", { name: "pg2", url: pg2.registeredUrl });
  await register();
  const id = await clinic.move([0], "pg2", "switched");
  await restore();
  const before = await leftovers(pg1);
  expect(before).toContain(`schema ${moveNames(id).retired(0)}`);

  const lacking = await clinic.fix();
  expect(lacking.fixed).toEqual([]);
  expect(lacking.findings[0]).toMatchObject({
    code: "unregistered-node",
    hint: expect.stringContaining("add pg2"),
  });
  await register();
  proxy.cut({ refuse: true });
  const silent = await clinic.fix();
  expect(silent.fixed).toEqual([]);
  expect(codes(silent.findings)).toEqual(expect.arrayContaining(["node-unreachable", "orphan-schema"]));
  expect(await leftovers(pg1)).toEqual(before);

  proxy.heal();
  expect((await clinic.fix()).findings).toEqual([]);
  await clinic.ask(id, "cleanup", "done");
  await clinic.expectHealthy(bank, ["pg2", "pg1"]);
});

test("a node that fails in other words each time is reported", async () => {
  await using clinic = await startClinic();
  await clinic.proxy[Symbol.asyncDispose]();
  let tries = 0;
  await using refuser = createServer((socket) => {
    const error = Buffer.from(`E....SFATAL\0C57P03\0Mnot yet, for the ${++tries}. time\0\0`);
    error.writeUInt32BE(error.length - 1, 1);
    socket
      .on("error", () => {})
      .resume()
      .end(error);
  });
  await once(refuser.listen(Number(new URL(clinic.proxy.url).port), "127.0.0.1"), "listening");
  expect(codes(await clinic.examine())).toEqual(["node-unreachable"]);
  expect(codes((await clinic.fix()).findings)).toEqual(["node-unreachable"]);
});

test("a worker that starts on a restored record harms nothing, and the doctor ends that record", async () => {
  await using clinic = await startClinic();
  const bank = await createBank(clinic.fleet, { accounts: 100 });
  const id = await clinic.move([0], "pg2", "ready");
  const restore = await clinic.backUp();
  await clinic.ask(id, "cutover", "switched");
  await clinic.ask(id, "cleanup", "done");
  await restore();
  await clinic.fleet.waitForMove(id, ({ error }) => error?.code === "reverse-stream-broken");
  expect(codes((await clinic.fix()).fixed)).toEqual(["move-behind"]);
  await clinic.fleet.waitForMove(id, "done");
  await clinic.expectHealthy(bank, ["pg2", "pg1"]);
});

test("bare orphans go and their worker is shut out, but tables of unknown origin and rival clones stay", async () => {
  await using clinic = await startClinic();
  const { fleet, pg1, pg2 } = clinic;
  await createBank(fleet, { accounts: 10, nodes: [pg1, pg2] });
  const id = randomUUID();
  const [names, other] = [moveNames(id), moveNames(randomUUID())];
  await pg1.query(`create publication ${names.stream("backward")}; create schema ${names.aside(0)};
    insert into reshard.attempts values ('${id}', 3); create publication reshard_users_own;
    create schema ${other.retired(0)} create table precious ()`);
  await pg1.query("select pg_create_logical_replication_slot($1, 'pgoutput')", [names.stream("forward")]);
  await pg2.query("insert into reshard.ownership values ('bank', 0, 'bank_0', true, 'pg2', 1)");
  const zombie = await pg1.connect();
  await zombie.query(`set application_name = '${names.session(3, "work")}'`);

  const { fixed, findings } = await clinic.fix();
  expect(codes(fixed)).toEqual(["orphan-publication", "orphan-rows", "orphan-schema", "orphan-slot"]);
  expect(findings).toMatchObject([
    { code: "ambiguous-owner", fix: null },
    { code: "orphan-schema", fix: null },
  ]);
  expect(await leftovers(pg1)).toEqual(["publication reshard_users_own", `schema ${other.retired(0)}`]);
  await expect(zombie.query("select")).rejects.toThrow();
  const reader = { authorization: `Bearer ${fleet.readToken}` };
  expect((await fleet.api("POST", "/doctor/fix", undefined, reader)).status).toBe(403);
});

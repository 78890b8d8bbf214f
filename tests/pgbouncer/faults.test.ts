import { processTree, sharedNodes, startFleet, startProxy, stillRunning, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { addKeyspace, startBouncer } from "./rig.ts";

const shared = new AsyncDisposableStack();
afterAll(() => shared.disposeAsync());
const [server] = sharedNodes();
const proxy = shared.use(await startProxy(server));
const fleet = shared.use(await startFleet({ nodes: 0, worker: false }));
const source = await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl });
const target = await fleet.addNode({ server });
let worker = await fleet.startWorker();

let scenes = 0;
/** A keyspace of its own, with a PgBouncer and a sidecar. */
async function openScene(...args) {
  const stack = new AsyncDisposableStack();
  const keyspace = `k${scenes++}`;
  await addKeyspace(fleet, keyspace);
  // A login that PgBouncer counts as failed then stalls its alias for longer than a test waits.
  const bouncer = await startBouncer(stack, fleet, keyspace, {
    server_login_retry: 600,
    server_connect_timeout: 600,
  });
  return {
    keyspace,
    bouncer,
    sidecar: await bouncer.sidecar(...args),
    move: async (maxPauseMs) =>
      (await fleet.must("POST", "/moves", { keyspace, shards: [0], to: "pg2", maxPauseMs })).id,
    /** It takes no gate, so only PgBouncer's pause waits for it. */
    async linger() {
      const client = await bouncer.connect(0);
      await client.query("begin");
      return () => client.query("commit");
    },
    where: async () => (await bouncer.ask(0, "select current_database() as name from t"))[0].name,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
const waitingFor = (text) => (move) => move.progress?.waitingFor?.includes(text);

test("a long transaction fails the try, and the other clients go on", async () => {
  await using scene = await openScene("--name", "east");
  const finish = await scene.linger();
  const id = await scene.move(2000);
  await fleet.waitForMove(id, waitingFor("transactions behind sidecar east"));
  expect(await scene.where()).toBe(source.database);
  await finish();
  await fleet.waitForMove(id, "switched");
  expect(await scene.where()).toBe(target.database);
});

test("a sidecar that is killed in a pause leaves nothing paused, and holds up the move only for its grace", async () => {
  await using scene = await openScene("--grace", "3");
  const family = processTree(scene.sidecar.pid);
  const finish = await scene.linger();
  const id = await scene.move(4000);
  await scene.bouncer.untilPaused();
  scene.sidecar.signal("SIGKILL");
  expect(await scene.where()).toBe(source.database);
  await until(() => stillRunning(family).length === 0);
  expect(await scene.bouncer.paused()).toEqual([]);
  await finish();
  await fleet.waitForMove(id, "switched");
  expect((await fleet.cli("pgbouncer", "list")).output).toMatch(new RegExp(`${scene.keyspace} +silent +no`));

  // What a sidecar would leave that was killed together with its guard.
  await scene.bouncer.admin(`pause ${scene.keyspace}_0`);
  await scene.bouncer.sidecar();
  expect(await scene.where()).toBe(target.database);
});

test("clients go on if the orchestrator freezes in a pause, or the sidecar does", async () => {
  await using scene = await openScene("--grace", "600");
  await scene.linger();
  const id = await scene.move(2000);
  await scene.bouncer.untilPaused();
  try {
    fleet.orchestrator.signal("SIGSTOP");
    expect(await scene.where()).toBe(source.database);
  } finally {
    fleet.orchestrator.signal("SIGCONT");
  }

  await scene.bouncer.untilPaused();
  scene.sidecar.signal("SIGSTOP");
  expect(await scene.where()).toBe(source.database);
  await fleet.waitForMove(id, waitingFor("which is silent"));
  await fleet.must("POST", `/moves/${id}/cancel`);
  await fleet.waitForMove(id, "cancelled");
});

test("clients go on at the old owner if the worker freezes before the commit point", async () => {
  await using scene = await openScene();
  await scene.where();
  const frozen = proxy.on("pg_advisory_xact_lock(reshard.gate_class", {
    before: () => worker.signal("SIGSTOP"),
  });
  const id = await scene.move(2000);
  await frozen;
  expect(await scene.where()).toBe(source.database);
  worker.signal("SIGCONT");
  await fleet.waitForMove(id, "switched");
});

test("a client that waits in the pause reaches the new owner, though the worker dies at the commit point", async () => {
  await using scene = await openScene();
  const client = await scene.bouncer.connect(0);
  const answer = Promise.withResolvers();
  const killed = proxy.on("change_owner", {
    before: () => answer.resolve(client.query("select current_database() as name from t")),
    replied: () => worker.stop("SIGKILL"),
  });
  await scene.move(20_000);
  await killed;
  expect((await answer.promise).rows).toEqual([{ name: target.database }]);
  worker = await fleet.startWorker();
});

test("an alias's very first client can arrive in the pause", async () => {
  await using scene = await openScene();
  const answer = Promise.withResolvers();
  const arrived = proxy.on("change_owner", {
    async before() {
      answer.resolve(scene.where());
      await until(async () => (await scene.bouncer.admin("show pools")).some((pool) => pool.cl_waiting > 0));
    },
  });
  await scene.move(20_000);
  await arrived;
  expect(await answer.promise).toBe(target.database);
  const retry = async () =>
    (await scene.bouncer.admin("show config")).find(({ key }) => key === "server_login_retry");
  await until(async () => (await retry()).value === "600");
});

test("a pause waits for a server connection that is logging in, as cutting it would turn clients away", async () => {
  await using slow = await startProxy(server);
  await fleet.must("PATCH", "/nodes/pg1", {
    clientUrl: slow.rewriteUrl(source.url).replace(/\/\/.*@/, "//"),
  });
  await using scene = await openScene();
  const shown = async () =>
    (await scene.bouncer.admin("show databases")).find(({ name }) => name === `${scene.keyspace}_0`);
  let id = "";
  const delayed = slow.on(/search_path/, {
    async before() {
      id = await scene.move(20_000);
      await until(async () => (await shown()).pool_size === 0);
      // Gives a pause that should not come the time to.
      for (let looks = 0; looks < 10; looks++) expect((await shown()).paused).toBe(0);
    },
  });
  const [first] = await Promise.all([scene.where(), delayed]);
  expect([source.database, target.database]).toContain(first);
  await fleet.waitForMove(id, "switched");
  expect(await scene.where()).toBe(target.database);
  await fleet.must("PATCH", "/nodes/pg1", { clientUrl: source.url.replace(/\/\/.*@/, "//") });
});

import { until } from "@reshard/testkit";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEADLINE_MS, INSERT, QUOTED, useNodes } from "../../test/rig.ts";
import { createRouter } from "../index.ts";

const { nodes, start, rows, tell, cutOver } = useNodes();
const [NOTHING, ONCE_ON_A, ONCE_ON_B] = [
  { a: [], b: [] },
  { a: [1], b: [] },
  { a: [], b: [1] },
];

const raise = (code, detail = "") =>
  `do $$ begin raise using errcode = '${code}', detail = '${detail}'; end $$`;

const onInsert = (body) =>
  nodes.a.query(`create sequence ${QUOTED}.tries;
    create function ${QUOTED}.hook() returns trigger language plpgsql as $$ begin ${body}; return new; end $$;
    create constraint trigger hook after insert on ${QUOTED}.items initially deferred
      for each row execute function ${QUOTED}.hook()`);

function stopClock() {
  vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
}

describe.each([
  ["query", INSERT, (router, sql = INSERT) => router.query(1, sql)],
  ["transaction", "COMMIT", (router, sql = INSERT) => router.transaction(1, (client) => client.query(sql))],
])("a %s", (_, committing, run) => {
  test("follows a refusal to the new owner while the control plane is down", async () => {
    const { router, maps } = await start();
    maps.goDown();
    await cutOver();
    await run(router);
    expect(await rows()).toEqual(ONCE_ON_B);
    expect(router.route(1)).toEqual({ shard: 0, node: "b", version: 1 });
  });

  test("waits for a new owner that has not opened yet, and does not go back", async () => {
    let refusals = 0;
    const onConnect = (client) => client.connection.on("errorMessage", () => refusals++);
    const { router, proxy } = await start({ connection: { onConnect } });
    await tell("a", "b", 2);
    const call = run(router);
    await until(() => refusals > 3);
    proxy.cut({ refuse: true });
    await tell("b", "b", 2);
    await call;
    expect(await rows()).toEqual(ONCE_ON_B);
  });

  test("asks for the map when the new owner is a node that it does not know", async () => {
    const { maps, connection } = await start();
    const everyNode = maps.map.nodes;
    maps.map.nodes = everyNode.slice(0, 1);
    await using earlier = await createRouter({ ...maps.options, connection });
    maps.map.nodes = everyNode;
    await cutOver();
    await run(earlier);
    expect(await rows()).toEqual(ONCE_ON_B);
  });

  test("is run again after another error only if the shard has moved", async () => {
    const { router } = await start();
    await onInsert("perform nextval('tries'); perform pg_advisory_xact_lock(1); raise wrong_object_type");
    await expect(run(router)).rejects.toMatchObject({ code: "42809" });
    expect(await nodes.a.query(`select last_value from ${QUOTED}.tries`)).toEqual([{ last_value: "1" }]);

    const holder = await nodes.a.connect();
    await holder.query("begin; select pg_advisory_xact_lock(1)");
    const call = run(router);
    await until(async () => (await nodes.a.query(`select from ${QUOTED}.tries where last_value = 2`)).length);
    await cutOver();
    await holder.query("commit");
    await call;
    expect(await rows()).toEqual(ONCE_ON_B);
  });

  test.each(["40001", "40P01"])("is run again after %s", async (code) => {
    const { router } = await start();
    await onInsert(`if nextval('tries') < 3 then raise sqlstate '${code}'; end if`);
    await run(router);
    expect(await rows()).toEqual(ONCE_ON_A);
  });

  test("gives up at the deadline, with the cause", async () => {
    const onRetry = vi.fn(() => void vi.advanceTimersByTime(DEADLINE_MS / 3));
    const { router } = await start({ observer: { onRetry } });
    await tell("a", "b", 2);
    stopClock();
    await expect(run(router)).rejects.toMatchObject({ code: "deadline-exceeded", cause: { code: "RS001" } });
    expect(onRetry).toHaveBeenCalledTimes(3);
    expect(await rows()).toEqual(NOTHING);
  });

  test("has an unknown outcome, and is not run again, when the reply to its commit is lost", async () => {
    const { router, proxy } = await start();
    proxy.on(committing, { dropReply: true });
    await expect(run(router)).rejects.toMatchObject({ code: "outcome-unknown" });
    expect(await rows()).toEqual(ONCE_ON_A);
  });

  test("has an unknown outcome when its session is ended as it commits", async () => {
    const { router } = await start();
    await onInsert("perform pg_terminate_backend(pg_backend_pid()); perform pg_sleep(10)");
    await expect(run(router)).rejects.toMatchObject({ code: "outcome-unknown", cause: { code: "57P01" } });
  });

  test("outlives broken idle connections and a node that is briefly away", async () => {
    const errors = [];
    const log = [];
    const connection = { log: (line) => log.push(line) };
    const { router, proxy } = await start({ connection, onError: (error) => errors.push(error) });
    await run(router, "select");
    proxy.cut({ refuse: true });
    await until(() => errors.length > 0);
    const call = run(router);
    await until(() => log.filter((line) => line === "client failed to connect").length > 1);
    proxy.heal();
    await call;
    expect(await rows()).toEqual(ONCE_ON_A);
  });
});

test.each(["BEGIN", INSERT])("a transaction that loses its connection at %s is run again", async (sql) => {
  const { router, proxy } = await start();
  const cut = proxy.on(sql, { dropReply: true });
  await router.transaction(1, (client) => client.query(INSERT));
  await cut;
  expect(await rows()).toEqual(ONCE_ON_A);
});

test("a transaction whose session ends between statements is run again", async () => {
  const { router } = await start();
  let runs = 0;
  await router.transaction(1, async (client) => {
    await client.query(INSERT);
    if (runs++ > 0) return;
    const ended = new Promise((resolve) => client.once("end", resolve));
    await nodes.a.query("select pg_terminate_backend($1)", [client.processID]);
    await ended;
  });
  expect([runs, await rows()]).toEqual([2, ONCE_ON_A]);
});

test.each([
  ["swallows", () => {}],
  ["wraps", () => Promise.reject(new Error("Query failed"))],
])("a refusal is followed even if the callback %s it", async (_, handle) => {
  const { router } = await start();
  let runs = 0;
  await router.transaction(1, async (client) => {
    await client.query(INSERT);
    if (runs++ > 0) return;
    await cutOver();
    await client.query("select reshard.enter('app', 0)").catch(handle);
  });
  expect(await rows()).toEqual(ONCE_ON_B);
});

test("a refusal of another shard is the caller's error, and redirects nothing", async () => {
  const { router } = await start();
  const detail = JSON.stringify({ keyspace: "app", shard: 5, owner: "b", epoch: 9 });
  await expect(router.query(1, raise("RS001", detail))).rejects.toMatchObject({ code: "RS001" });
  expect(router.route(1).node).toBe("a");
});

test("waits for a node that is behind the map's generation, and learns no owner from it", async () => {
  const reasons = [];
  const { router, maps } = await start({
    observer: { onRetry: ({ node, reason }) => reasons.push(`${node} ${reason}`) },
  });
  await until(() => maps.waiting.size === 1);
  maps.publish({ version: 2, generation: 2 });
  await until(() => router.map().generation === 2);
  await tell("a", "b", 5);
  onTestFinished(() => nodes.a.query("update reshard.ownership set generation = 1"));
  const call = router.query(1, INSERT);
  await until(() => reasons.length > 2);
  await tell("a", "a", 1);
  await nodes.a.query("update reshard.ownership set generation = 2");
  await call;
  expect([new Set(reasons), await rows()]).toEqual([new Set(["a refused"]), ONCE_ON_A]);
});

test("a missing database fails at once", async () => {
  const { router } = await start({ connection: { database: "missing" } });
  await expect(router.query(1, INSERT)).rejects.toMatchObject({ code: "3D000" });
});

test("the deadline bounds the wait for a full pool, and for a silent node", async () => {
  const { router, proxy } = await start({ connection: { max: 1 } });
  stopClock();
  const expectLate = (call) =>
    Promise.all([
      expect(call).rejects.toMatchObject({ code: "deadline-exceeded" }),
      vi.advanceTimersByTimeAsync(DEADLINE_MS),
    ]);
  await router.transaction(1, () => expectLate(router.query(1, INSERT)));
  expect(proxy.connections).toBe(1);
  proxy.halfOpen();
  await expectLate(router.transaction(1, (client) => client.query(INSERT)));
});

test("concurrent writers see no error and write once each, while the shard goes back and forth", async () => {
  const { router } = await start();
  let written = 0;
  let stop = false;
  const sql = "insert into items values ($1)";
  const writers = [0, 1, 2, 3].map(async (writer) => {
    while (!stop) {
      const values = [written++];
      await (writer % 2
        ? router.query(1, sql, values)
        : router.transaction(1, (client) => client.query(sql, values)));
    }
  });
  for (let epoch = 2; epoch < 8; epoch++) {
    const [from, to] = epoch % 2 ? ["b", "a"] : ["a", "b"];
    await tell(from, to, epoch);
    await tell(to, to, epoch);
    await until(() => router.route(1).node === to);
    const before = written;
    await until(() => written > before + 20);
  }
  stop = true;
  await Promise.all(writers);
  const { a, b } = await rows();
  expect(Math.min(a.length, b.length)).toBeGreaterThan(20);
  expect([...a, ...b].sort((x, y) => x - y)).toEqual([...Array(written).keys()]);
});

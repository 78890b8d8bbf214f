import { expect, test } from "vitest";
import { INSERT, QUOTED, SCHEMA, useNodes } from "../../test/rig.ts";

const { nodes, start, rows } = useNodes();
const NOTHING = { a: [], b: [] };

test("commits in the shard's schema, with the given modes, and returns the callback's value", async () => {
  const { router } = await start();
  await router.transaction(1, (client) => client.query(INSERT));
  const modes = `select current_schemas(false)::text[], current_setting('transaction_isolation'),
    current_setting('transaction_read_only')`;
  const result = await router.transaction(1, (client) => client.query({ text: modes, rowMode: "array" }), {
    isolation: "serializable",
    readOnly: true,
  });
  expect(result.rows).toEqual([[[SCHEMA, "public"], "serializable", "on"]]);
  expect(await rows()).toEqual({ a: [1], b: [] });
});

test("rolls back when the callback throws, and passes its error on", async () => {
  const { router } = await start({ connection: { max: 1 } });
  const error = new Error("mine");
  const call = router.transaction(1, (client) => client.query(INSERT).then(() => Promise.reject(error)));
  await expect(call).rejects.toBe(error);
  await router.query(1, "insert into items values (2)");
  expect(await rows()).toEqual({ a: [2], b: [] });
});

test.each([
  ["swallows", (failing) => failing.catch(() => {})],
  ["does not wait for", (failing) => void failing.catch(() => {})],
])("a callback that %s an SQL error is not reported as committed", async (_, ignore) => {
  const { router } = await start();
  const call = router.transaction(1, async (client) => {
    await client.query(INSERT);
    await ignore(client.query("select 1/0"));
  });
  await expect(call).rejects.toMatchObject({ code: "transaction-aborted", cause: { code: "22012" } });
  expect(await rows()).toEqual(NOTHING);
});

test("a savepoint recovers from an error", async () => {
  const { router } = await start();
  await router.transaction(1, async (client) => {
    await client.query("savepoint s; select 1/0").catch(() => client.query("rollback to s"));
    await client.query(INSERT);
  });
  expect(await rows()).toEqual({ a: [1], b: [] });
});

test("a constraint that fails at COMMIT is an ordinary error", async () => {
  await nodes.a.query(`alter table ${QUOTED}.items add unique (id) initially deferred`);
  const { router } = await start();
  const twice = `${INSERT}, (1)`;
  await expect(router.transaction(1, (client) => client.query(twice))).rejects.toMatchObject({
    code: "23505",
  });
  await expect(router.query(1, twice)).rejects.toMatchObject({ code: "23505" });
});

test("a client stops working when its callback ends", async () => {
  const { router } = await start();
  const kept = await router.transaction(1, (client) => ({ client, query: client.query }));
  await expect(kept.client.query(INSERT)).rejects.toMatchObject({ code: "transaction-ended" });
  await expect(kept.query(INSERT)).rejects.toMatchObject({ code: "transaction-ended" });
  expect(() => kept.client.query(INSERT, () => {})).toThrow("has ended");
});

test.each([
  ["release", (client) => client.release()],
  ["COMMIT", (client) => client.query("/* mine */ COMMIT")],
  ["a ROLLBACK among other statements", (client) => client.query("select; rollback")],
])("a callback is refused %s", async (_, misuse) => {
  const { router } = await start();
  const call = router.transaction(1, (client) => client.query(INSERT).then(() => misuse(client)));
  await expect(call).rejects.toMatchObject({ code: "transaction-control" });
  expect(await rows()).toEqual(NOTHING);
});

test("a callback that slipped a COMMIT through is never run again", async () => {
  const { router } = await start();
  const call = router.transaction(1, (client) =>
    client.query(`${INSERT}; commit and chain; do 'begin raise serialization_failure; end'`),
  );
  await expect(call).rejects.toMatchObject({ code: "transaction-control" });
  expect(await rows()).toEqual({ a: [1], b: [] });
});

test("refuses a bad key, option or query before it connects", async () => {
  const { router, proxy } = await start();
  await expect(router.transaction(undefined, () => {})).rejects.toMatchObject({ code: "invalid-key" });
  await expect(router.transaction(1, () => {}, { isolation: "x" })).rejects.toMatchObject({
    code: "invalid-options",
  });
  await expect(router.query("select 1")).rejects.toMatchObject({ code: "invalid-query" });
  expect(proxy.connections).toBe(0);
});

test("close() lets running and queued calls finish, and refuses new ones", async () => {
  const { router } = await start({ connection: { max: 1 } });
  const calls = [1, 2, 3].map(() => router.transaction(1, (client) => client.query(INSERT)));
  const closed = router.close();
  await expect(router.query(1, INSERT)).rejects.toMatchObject({ code: "router-closed" });
  await closed;
  expect(await rows()).toEqual({ a: [1, 1, 1], b: [] });
  await Promise.all(calls);
});

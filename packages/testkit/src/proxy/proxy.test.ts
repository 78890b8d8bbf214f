import { until } from "@reshard/sandbox";
import pg from "pg";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";
import { createDatabase, type FaultyProxy, startProxy } from "../index.ts";
import { createMatcher } from "./trigger.ts";

const database = await createDatabase();
afterAll(() => database[Symbol.asyncDispose]());

let proxy: FaultyProxy;
beforeEach(async () => {
  proxy = await startProxy(database);
  await database.query("drop table if exists t; create table t (n int)");
});
afterEach(() => proxy[Symbol.asyncDispose]());

async function connect() {
  const client = new pg.Client(proxy.url).on("error", () => {});
  await client.connect();
  return client;
}
const rows = async () => (await database.query("select n from t order by n")).map((row) => row.n);
const isConnected = async (client) =>
  (await database.query("select from pg_stat_activity where pid = $1", [client.processID])).length > 0;

test("a cut ends connections on both sides, and can refuse new ones until healed", async () => {
  const client = await connect();
  proxy.cut({ refuse: true });
  await expect(client.query("select")).rejects.toThrow();
  await until(async () => !(await isConnected(client)));
  await expect(connect()).rejects.toThrow();
  proxy.heal();
  await connect();
});

test("a half-open connection passes on neither data nor its close until healed", async () => {
  const client = await connect();
  proxy.halfOpen({ spareNew: true });
  const lost = client.query("insert into t values (1)").catch(() => {});
  client.connection.stream.destroySoon();
  await lost;

  await (await connect()).query("select pg_sleep(0.1)");
  expect(await rows()).toEqual([]);
  expect(await isConnected(client)).toBe(true);

  proxy.heal();
  await until(async () => !(await isConnected(client)));
  expect(await rows()).toEqual([1]);
});

test("a delay holds back both directions", async () => {
  const client = await connect();
  proxy.delay(50);
  const start = performance.now();
  await client.query("select");
  expect(performance.now() - start).toBeGreaterThan(95);
});

test("a trigger runs once, before the server sees a statement and before the client sees its reply", async () => {
  const client = await connect();
  const seen = [];
  const look = (step) => async () => seen.push([step, await rows()]);
  proxy.on("insert into t", {
    before: look("before"),
    after: () => until(async () => (await rows()).length > 0).then(look("after")),
    replied: look("replied"),
  });
  await client.query("insert into t values (1)");
  seen.push("answered");
  await client.query("insert into t values (2)");
  expect(seen).toEqual([["before", []], ["after", [1]], ["replied", [1]], "answered"]);
});

test("the reply to one chosen COMMIT is lost, though it committed", async () => {
  const [chosen, other] = [await connect(), await connect()];
  const fired = proxy.on(/commit/i, { following: "values (1)", dropReply: true });
  await chosen.query("begin; insert into t values (1)");
  await other.query("begin; insert into t values (2); commit");
  await expect(chosen.query("COMMIT")).rejects.toThrow("Connection terminated");
  await fired;
  expect(await rows()).toEqual([1, 2]);
});

test("a callback's error reaches the test", async () => {
  const client = await connect();
  const fired = proxy.on("select", { before: () => Promise.reject(new Error("missed")) });
  client.query("select").catch(() => {});
  await expect(fired).rejects.toThrow("missed");
});

test("a pattern is found across chunks, but not in what was sent before it was set", () => {
  const triggers = new Set();
  const match = createMatcher(triggers);
  match(Buffer.from("commit"));
  const trigger = { pattern: "commit" };
  triggers.add(trigger);
  expect(match(Buffer.from("; com"))).toBeUndefined();
  expect(match(Buffer.from("mit"))).toBe(trigger);
});

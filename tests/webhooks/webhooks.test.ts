import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { startFleet, until } from "@reshard/testkit";
import { afterAll, afterEach, expect, test } from "vitest";

const key = randomBytes(32);
const secret = `whsec_${key.toString("base64")}`;
const fleet = await startFleet({ env: { SECRET: secret } });
afterAll(() => fleet[Symbol.asyncDispose]());
afterEach(async () => {
  for (const { name } of await fleet.must("GET", "/webhooks"))
    await fleet.must("DELETE", `/webhooks/${name}`);
});
for (const name of ["app", "other"]) {
  await fleet.node("pg1").query(`create schema ${name}_0; create table ${name}_0.t (id int primary key)`);
  await fleet.must("POST", "/keyspaces", {
    name,
    layout: { kind: "schemas", pattern: `${name}_%d` },
    routing: { kind: "hash", hash: "fnv1a", shards: 1 },
  });
}

/** Keeps what it gets, and answers as `respond` does. */
async function startReceiver(respond = (response) => response.end()) {
  const got = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    const { "webhook-id": id, "webhook-timestamp": at, "webhook-signature": signature } = request.headers;
    const expected = createHmac("sha256", key).update(`${id}.${at}.${body}`).digest("base64");
    const genuine = signature === `v1,${expected}` && Math.abs(Date.now() / 1000 - Number(at)) < 300;
    got.push({ id, genuine, path: request.url, ...JSON.parse(body) });
    receiver.respond(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const receiver = {
    got,
    respond,
    url: `http://127.0.0.1:${server.address().port}/hook/token-in-path`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  return receiver;
}

const subscribe = (name, { url }, more = {}) =>
  fleet.must("POST", "/webhooks", { name, url, secret, ...more });
const deliveriesOf = (name) => fleet.must("GET", `/webhooks/${name}/deliveries`);
const settled = (name) => until(async () => (await fleet.must("GET", `/webhooks/${name}`)).pending === 0);

test("a failure, a switch and a rollback each arrive signed, while another receiver hangs", async () => {
  using hanging = await startReceiver(() => {});
  using receiver = await startReceiver();
  await subscribe("hanging", hanging, { timeoutMs: 60_000 });
  await subscribe("failures", hanging, { events: ["move.failed"] });
  await subscribe("elsewhere", hanging, { keyspace: "other" });
  const added = await fleet.cli("webhook", "add", "all", "--url", receiver.url, "--secret-env", "SECRET");
  expect(added.code).toBe(0);

  const { id } = await fleet.must("POST", "/moves", {
    keyspace: "app",
    shards: [0],
    to: "pg2",
    cutover: "manual",
  });
  await fleet.waitForMove(id, "ready");
  await fleet.must("POST", `/moves/${id}/pause`);
  await fleet.waitForMove(id, "paused");
  await fleet.node("pg1").query("create unlogged table app_0.scratch (id int)");
  await fleet.must("POST", `/moves/${id}/resume`);
  await fleet.waitForMove(id, "failed");
  await fleet.node("pg1").query("drop table app_0.scratch");
  await fleet.must("POST", `/moves/${id}/resume`);
  await fleet.waitForMove(id, "ready");
  await fleet.must("POST", `/moves/${id}/cutover`);
  await fleet.waitForMove(id, "switched");
  await fleet.must("POST", `/moves/${id}/rollback`);
  await fleet.waitForMove(id, "rolled-back");

  await settled("all");
  const move = { move: id, keyspace: "app", shards: [0], from: "pg1", to: "pg2" };
  expect(receiver.got).toMatchObject([
    { genuine: true, type: "move.failed", data: { ...move, error: { code: "unlogged-table" } } },
    { genuine: true, type: "move.switched", data: { ...move, owner: "pg2", mapVersion: 2 } },
    { genuine: true, type: "move.rolled-back", data: { ...move, owner: "pg1", mapVersion: 3 } },
  ]);
  expect((await fleet.must("GET", "/webhooks")).map(({ name, pending }) => [name, pending])).toEqual([
    ["all", 0],
    ["elsewhere", 0],
    ["failures", 1],
    ["hanging", 3],
  ]);

  const shown = [added.output, (await fleet.cli("webhook", "list", "--json")).output, fleet.logs()];
  const everything = [...shown, await fleet.control.dump("--data-only")].join();
  for (const hidden of [key.toString("base64"), "token-in-path"]) expect(everything).not.toContain(hidden);
});

test("a message is tried under one id through a timeout, a redirect, an error and a crash, until it is taken", async () => {
  using elsewhere = await startReceiver();
  using receiver = await startReceiver(() => {});
  await subscribe("moody", receiver, { timeoutMs: 200 });
  const { id } = await fleet.must("POST", "/webhooks/moody/test");
  const failsWith = (reason) =>
    until(async () => {
      const [{ lastError }] = await deliveriesOf("moody");
      return lastError?.includes(reason) || void (await fleet.must("POST", "/webhooks/moody/retry"));
    });
  await until(async () => (await deliveriesOf("moody"))[0].lastError?.includes("no answer within 200 ms"));
  receiver.respond = (response) => response.writeHead(307, { location: elsewhere.url }).end();
  await fleet.must("PATCH", "/webhooks/moody", { timeoutMs: 60_000 });
  await until(async () => (await deliveriesOf("moody"))[0].attempts > 1);
  await failsWith("answered 307");
  receiver.respond = (response) => response.writeHead(500).end();
  await failsWith("answered 500");

  await fleet.orchestrator.stop("SIGKILL");
  receiver.respond = (response) => response.writeHead(204).end();
  await fleet.startOrchestrator();
  expect((await fleet.cli("webhook", "retry", "moody")).code).toBe(0);
  await settled("moody");
  expect(await deliveriesOf("moody")).toMatchObject([{ id, state: "delivered", lastError: null }]);
  expect(new Set(receiver.got.map((message) => `${message.id} ${message.genuine}`))).toEqual(
    new Set([`${id} true`]),
  );
  expect(elsewhere.got).toEqual([]);
});

test("two orchestrators send each message once", async () => {
  using receiver = await startReceiver((response) => setTimeout(() => response.end(), 20));
  const second = await fleet.startOrchestrator({ worker: false });
  await subscribe("shared", receiver, { timeoutMs: 60_000 });
  const queued = await Promise.all(
    Array.from({ length: 30 }, () => fleet.must("POST", "/webhooks/shared/test")),
  );
  await settled("shared");
  const ids = (messages) => messages.map(({ id }) => id).sort();
  expect(ids(receiver.got)).toEqual(ids(queued));
  await second.stop("SIGKILL");
});

test("a bad subscription is refused without repeating its secrets, and a repeated request makes one", async () => {
  using receiver = await startReceiver();
  const good = { name: "one", url: receiver.url, secret };
  for (const bad of [
    { url: receiver.url.replace("http", "ftp") },
    { url: receiver.url.replace("//", "//user:hunter2@") },
    { secret: "hunter2" },
    { secret: "whsec_hunter22" },
    { events: ["move.begun"] },
  ]) {
    const { status, body } = await fleet.api("POST", "/webhooks", { ...good, ...bad });
    expect([status, body.message]).toEqual([400, expect.stringContaining(Object.keys(bad)[0])]);
    expect(JSON.stringify(body)).not.toContain("hunter2");
  }
  expect((await fleet.api("POST", "/webhooks", { ...good, keyspace: "nope" })).status).toBe(404);
  expect(await fleet.must("GET", "/webhooks")).toEqual([]);

  const again = () => fleet.api("POST", "/webhooks", good, { "idempotency-key": "k" });
  expect([(await again()).status, (await again()).status]).toEqual([201, 201]);
  expect((await fleet.api("POST", "/webhooks", good)).status).toBe(409);
  expect((await fleet.api("PATCH", "/webhooks/one", {})).status).toBe(200);
  expect((await fleet.api("GET", "/webhooks/two")).status).toBe(404);
});

import { until, withSession } from "@reshard/testkit";
import { afterAll, expect, test, vi } from "vitest";
import { qualify, startStage } from "../rows/stage.ts";
import { createShard, runIn, startMove, uniqueName } from "../support/shard.ts";

// The slow work in these tests never ends by itself, so a request that waits for it runs into this.
vi.setConfig({ testTimeout: 90_000 });

const stage = await startStage();
afterAll(() => stage[Symbol.asyncDispose]());
const { fleet, proxy } = stage;
const [pg1, pg2] = fleet.nodes;

const NOTES = "create table notes (id integer primary key, tenant integer not null)";
const routing = { kind: "hash", hash: "hashtext", shards: 1 };
/** Registration has written the node's ownership rows, and is outside any transaction. */
const HALF_REGISTERED = "age(backend_xmin)";

async function rowsKeyspaceOn(node) {
  const name = uniqueName("app");
  await runIn(node, name, `create schema ${name}; ${NOTES}`);
  return { name, nodes: [node.name], layout: qualify(name, { tables: { notes: "tenant" } }), routing };
}

/** Sends a request, and holds its work at a statement on pg2 until `finish`. */
async function stall(statement, ...request) {
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const before = () => {
    reached.resolve();
    return released.promise;
  };
  void proxy.on(statement, { before });
  const answer = fleet.api(...request);
  await Promise.race([reached.promise, answer.then(({ body }) => expect.unreachable(JSON.stringify(body)))]);
  const finish = () => {
    released.resolve();
    return answer;
  };
  return { answer, finish, [Symbol.asyncDispose]: finish };
}

test("while a keyspace is being registered, requests about nodes and other keyspaces are answered", async () => {
  const slow = await rowsKeyspaceOn(pg2);
  await using registration = await stall(HALF_REGISTERED, "POST", "/keyspaces", slow);

  await fleet.must("PATCH", "/nodes/pg2", { url: proxy.rewriteUrl(pg2.url) });
  const { keyspace } = await createShard(fleet, pg1, NOTES);
  const move = await startMove(fleet, keyspace, { to: "pg3", cutover: "manual" });
  await move.ask("cancel", "cancelled");
  await fleet.must("DELETE", `/keyspaces/${keyspace}`);
  await fleet.must("DELETE", `/nodes/${(await fleet.addNode()).name}`);
  expect(await fleet.must("GET", "/doctor")).toEqual({
    fixed: [],
    findings: [],
    busy: [{ keyspace: slow.name, with: expect.stringContaining("registration") }],
  });

  expect((await registration.finish()).status).toBe(201);
});

test("a failover cuts short the work on the old server, which publishes nothing", async () => {
  const slow = await rowsKeyspaceOn(pg2);
  await using registration = await stall(HALF_REGISTERED, "POST", "/keyspaces", slow);
  await fleet.must("PATCH", "/nodes/pg2", { url: pg2.url, force: true });

  expect(await registration.answer).toMatchObject({ status: 409, body: { code: "interrupted" } });
  expect((await fleet.api("GET", `/keyspaces/${slow.name}`)).status).toBe(404);
  await fleet.must("PATCH", "/nodes/pg2", { url: proxy.rewriteUrl(pg2.url) });
  await fleet.must("POST", "/keyspaces", slow);
});

test("work that began on the promoted server goes on when the promotion is noticed", async () => {
  await until(
    async () =>
      (await fleet.control.query("select from reshard_control.nodes where not settled")).length === 0,
  );
  const promotedAt = async () =>
    Number(
      (await fleet.control.query("select promoted_at from reshard_control.nodes where name = 'pg2'"))[0]
        .promoted_at,
    );
  const before = await promotedAt();
  await fleet.control.query("update reshard_control.nodes set timeline = 0 where name = 'pg2'");
  await using registration = await stall(HALF_REGISTERED, "POST", "/keyspaces", await rowsKeyspaceOn(pg2));
  // The orchestrator looks at a node's timeline whenever its session there ends.
  await pg2.query(`select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and application_name = 'reshard timeline'`);
  await until(async () => (await promotedAt()) !== before);

  expect((await registration.finish()).status).toBe(201);
});

test("a claim takes its keyspace from slow work, unless the claim is refused", async () => {
  const slow = await rowsKeyspaceOn(pg2);
  await fleet.must("POST", "/keyspaces", slow);
  await using change = await stall("from reshard.members", "PATCH", `/keyspaces/${slow.name}`, {
    layout: slow.layout,
  });
  const claim = (node) => fleet.api("POST", `/nodes/${node}/claim`, { keyspace: slow.name, shards: [0] });
  expect((await claim("pg3")).body.code).toBe("shard-has-owner");

  await pg2.query("update reshard.ownership set owned = false, epoch = 2 where keyspace = $1", [slow.name]);
  expect((await claim("pg2")).body.shards).toEqual([{ id: 0, node: "pg2", epoch: 3 }]);
  expect((await change.answer).body).toMatchObject({
    code: "interrupted",
    message: expect.stringContaining("claim"),
  });
});

test("a node is not removed from under a registration", async () => {
  const node = await fleet.addNode();
  const name = uniqueName("shard");
  await node.query(`create schema ${name}; create table ${name}.notes ()`);
  const request = { name, nodes: ["pg2", node.name], layout: { kind: "schemas", names: [name] }, routing };
  await using registration = await stall("from pg_namespace", "POST", "/keyspaces", request);
  const removal = fleet.api("DELETE", `/nodes/${node.name}`);
  await until(async () => (await fleet.must("GET", `/audit?path=/nodes/${node.name}`)).length);

  expect((await registration.finish()).status).toBe(201);
  expect((await removal).body.code).toBe("node-in-use");
});

test.each([
  ["rows", "rows"],
  ["rows", "schemas"],
  ["schemas", "rows"],
])("a %s keyspace does not get a schema that a %s keyspace took after its check", async (late, early) => {
  const rows = await rowsKeyspaceOn(pg2);
  const layouts = { rows: rows.layout, schemas: { kind: "schemas", names: [rows.name] } };
  const request = (kind) => ({ ...rows, name: uniqueName("app"), layout: layouts[kind] });
  await using registration = await stall("'reshard install'", "POST", "/keyspaces", request(late));
  const { name } = await fleet.must("POST", "/keyspaces", request(early));

  expect((await registration.finish()).body.code).toBe("schema-taken");
  const owners = await pg2.query(
    `select keyspace from reshard.members where $1 = any(schemas)
     union select keyspace from reshard.ownership where schema_name = $1`,
    [rows.name],
  );
  expect(owners).toEqual([{ keyspace: name }]);
});

test("work whose locks went with their connection stops, and publishes nothing", async () => {
  const slow = await rowsKeyspaceOn(pg2);
  await using registration = await stall(HALF_REGISTERED, "POST", "/keyspaces", slow);
  await fleet.control.query(`select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and application_name = 'reshard locks'`);

  expect((await registration.answer).body.code).toBe("control-unavailable");
  expect((await fleet.api("GET", `/keyspaces/${slow.name}`)).status).toBe(404);
  await fleet.must("POST", "/keyspaces", slow);
});

test("an inspection ends when its client leaves", async () => {
  const { name } = await rowsKeyspaceOn(pg1);
  const inspections =
    "select from pg_stat_activity where datname = current_database() and wait_event = 'relation'";
  await withSession(pg1.url, async (client) => {
    await client.query(`begin; lock table ${name}.notes`);
    const leaving = new AbortController();
    const request = fetch(`${fleet.url}/nodes/pg1/inspect`, {
      method: "POST",
      headers: { authorization: `Bearer ${fleet.token}`, "content-type": "application/json" },
      body: JSON.stringify({ name, key: "tenant", schemas: [name] }),
      signal: leaving.signal,
    });
    await until(async () => (await pg1.query(inspections)).length);
    const underWay = () => fleet.control.query("select kind from reshard_control.operations");
    expect(await underWay()).toEqual([{ kind: "inspect-node" }]);
    leaving.abort();
    await expect(request).rejects.toThrow();
    await until(async () => (await underWay()).length === 0);
  });
});

test("slow work does not keep a service from stopping cleanly", async () => {
  const slow = await rowsKeyspaceOn(pg2);
  const { answer, finish } = await stall(HALF_REGISTERED, "POST", "/keyspaces", slow);
  answer.catch(() => {});
  expect((await fleet.orchestrator.stop("SIGTERM")).code).toBe(0);
  await finish().catch(() => {});
  await fleet.startOrchestrator();
  await fleet.must("POST", "/keyspaces", slow);
});

import { readFileSync, writeFileSync } from "node:fs";
import { createBank, sharedNodes, startFleet, startProxy, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { addKeyspace, startBouncer } from "./rig.ts";

const [server] = sharedNodes();
const fleet = await startFleet({ nodes: [server, server] });
afterAll(() => fleet[Symbol.asyncDispose]());
const names = [`it's "a" b`, "x\n[pgbouncer]\nauth_type=any", "<b>é😀\\ ; #%include", "Upper"];
await addKeyspace(fleet, "odd.one", names);

test("odd names stay text, and the aliases follow a node's address and outlast a restart", async () => {
  await using stack = new AsyncDisposableStack();
  const bouncer = await startBouncer(stack, fleet, "odd.one");
  const sidecar = await bouncer.sidecar("--option", "application_name=it's a' pool_size='1");
  for (const [id, schema] of names.entries())
    expect(await bouncer.ask(id, "select id, current_schema() as schema from t")).toEqual([{ id, schema }]);
  expect(await bouncer.admin("show databases")).not.toContainEqual(expect.objectContaining({ pool_size: 1 }));

  const proxy = stack.use(await startProxy(server));
  const moveTo = (url) => fleet.must("PATCH", "/nodes/pg1", { clientUrl: url.replace(/\/\/.*@/, "//") });
  await bouncer.stop();
  await moveTo(proxy.rewriteUrl(fleet.node("pg1").url));
  await until(() => readFileSync(bouncer.includedFile, "utf8").includes(`port='${new URL(proxy.url).port}'`));
  await until(async () => (await fleet.must("GET", "/sidecars"))[0].state === "failing");
  await bouncer.start();
  expect(await bouncer.ask(0, "table t")).toEqual([{ id: 0 }]);
  expect(proxy.connections).toBeGreaterThan(0);
  await moveTo(fleet.node("pg1").url);
  await until(async () =>
    (await bouncer.admin("show databases")).every(({ port }) => port !== Number(new URL(proxy.url).port)),
  );

  expect(await sidecar.stop()).toEqual({ code: 0, signal: null });
  const told = sidecar.logs() + readFileSync(bouncer.includedFile, "utf8");
  for (const url of [bouncer.adminUrl, bouncer.url]) expect(told).not.toContain(new URL(url).password);
});

test("one cutover pauses more aliases than fit in one write, of a rows keyspace whose count then doubles", async () => {
  await using stack = new AsyncDisposableStack();
  const { keyspace } = await createBank(fleet, { layout: "rows", shards: 128, accounts: 2 });
  const bouncer = await startBouncer(stack, fleet, keyspace);
  await bouncer.sidecar();
  const busy = await bouncer.connect(0);
  const shards = [...Array(120).keys()];
  const { id } = await fleet.must("POST", "/moves", {
    keyspace,
    shards,
    to: "pg2",
    maxPauseMs: 60_000,
    retain: 0,
    cutover: "manual",
  });
  await fleet.waitForMove(id, "ready");
  await busy.query("begin");
  await fleet.must("POST", `/moves/${id}/cutover`);
  await fleet.waitForMove(id, async () => (await bouncer.paused()).length === shards.length);
  await busy.query("commit");
  const where = "select current_database() as name";
  await fleet.waitForMove(id, "done");
  expect((await busy.query(where)).rows).toEqual([{ name: fleet.node("pg2").database }]);
  await until(async () => (await bouncer.paused()).length === 0);
  expect(await bouncer.ask(119, where)).toEqual([{ name: fleet.node("pg2").database }]);
  expect(await bouncer.ask(120, where)).toEqual([{ name: fleet.node("pg1").database }]);

  const { map } = await fleet.must("POST", `/keyspaces/${keyspace}/routing`, { kind: "double" });
  await until(async () =>
    (await bouncer.admin("show databases")).some(({ name }) => name === `${keyspace}_255`),
  );
  const leadsTo = new Map(
    (await bouncer.admin("show databases")).map(({ name, database }) => [name, database]),
  );
  for (const { id, node } of map.shards)
    expect(leadsTo.get(`${keyspace}_${id}`)).toBe(fleet.node(node).database);
});

test("a move with the default budget is followed, and so is a new keyspace of the same name and version", async () => {
  await using stack = new AsyncDisposableStack();
  await addKeyspace(fleet, "twice", ["first"]);
  const bouncer = await startBouncer(stack, fleet, "twice");
  const sidecar = await bouncer.sidecar("--grace", "600");
  await fleet.must("DELETE", "/keyspaces/twice");
  await sidecar.waitForLog(/unknown-keyspace/);
  await addKeyspace(fleet, "twice", ["second"]);
  await until(async () => (await bouncer.ask(0, "select current_schema"))[0].current_schema === "second");

  const { id } = await fleet.must("POST", "/moves", { keyspace: "twice", shards: [0], to: "pg2" });
  await fleet.waitForMove(id, "switched");
  expect(await bouncer.ask(0, "select current_database() as name from t")).toEqual([
    { name: fleet.node("pg2").database },
  ]);
  expect(bouncer.logs()).toContain("PAUSE 'twice_0'");
});

test("a sidecar refuses to start on what would not work, and names the cause", async () => {
  await using stack = new AsyncDisposableStack();
  const bouncer = await startBouncer(stack, fleet, "odd.one", {
    pool_mode: "session",
    server_reset_query_always: 1,
  });
  async function refusal(args, env) {
    const child = await bouncer.launch(args, env);
    expect((await child.exited).code).toBe(args[0] === "--option" ? 2 : 1);
    expect(child.logs()).not.toContain("hunter2");
    return child.logs();
  }
  writeFileSync(bouncer.includedFile, "; mine\n");
  expect(await refusal([])).toContain("[alias-file-foreign]");
  expect(readFileSync(bouncer.includedFile, "utf8")).toBe("; mine\n");
  writeFileSync(bouncer.includedFile, "\uFEFF\r\n");
  expect(await refusal(["--file", `${bouncer.includedFile}.not`])).toContain("[aliases-not-loaded]");
  expect(await refusal([])).toMatch(/\(pool_mode\).*\(server_reset_query_always\)/s);
  expect(await refusal(["--alias", "a b=%d"])).toContain("[invalid-alias]");
  expect(await refusal(["--option", "password=hunter2"])).toContain("[invalid-request]");
  const wrong = Object.assign(new URL(bouncer.adminUrl), { password: "hunter2" }).href;
  expect(await refusal([], { CONSOLE: wrong })).toContain("[pgbouncer-refused]");
});

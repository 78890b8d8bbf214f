import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch, QUIET, run, startFleet, startPostgres, until, withSession } from "@reshard/testkit";
import { expect, test } from "vitest";

const keyspace = {
  name: "app",
  layout: { kind: "schemas", names: ["s0"] },
  routing: { kind: "hash", hash: "murmur3", shards: 1 },
  nodes: ["pg1"],
};
const move = { keyspace: "app", shards: [0], to: "pg2" };

test("a node without logical WAL and an old pg_dump are both reported, before any move exists", async () => {
  await using server = await startPostgres({ settings: { ...QUIET, wal_level: "replica" } });
  await using scratch = makeScratch("old-dump");
  const oldDump = join(scratch.path, "pg_dump");
  writeFileSync(oldDump, '#!/bin/sh\necho "pg_dump (PostgreSQL) 14.9"\n', { mode: 0o755 });
  await using fleet = await startFleet({
    worker: false,
    nodes: [server, server],
    env: { RESHARD_PG_DUMP: oldDump },
  });
  await fleet.must("POST", "/keyspaces", keyspace);

  const { status, body } = await fleet.api("POST", "/moves", move);
  expect(status).toBe(422);
  expect(body).toMatchObject({
    message: expect.stringContaining("wal_level"),
    hint: expect.stringContaining("logical"),
  });
  expect(body.findings.map(({ code }) => code)).toContain("pg-dump-too-old");
  expect(await fleet.control.query("select from reshard_control.moves")).toEqual([]);
});

test("a physical clone is a node of its own, once it is no standby and its original answers", async () => {
  await using original = await startPostgres({ settings: QUIET });
  await using clone = await startPostgres({ settings: QUIET });
  await using fleet = await startFleet({ worker: false, nodes: [original] });
  await Promise.all([original.stop(), clone.stop()]);
  await replaceData(clone.dataDirectory, original.dataDirectory);
  const url = Object.assign(new URL(fleet.nodes[0].url), { port: String(clone.port) }).href;
  const add = () => fleet.api("POST", "/nodes", { name: "clone", url });

  expect(await add()).toMatchObject({ status: 422, body: { code: "node-unreachable" } });
  writeFileSync(join(clone.dataDirectory, "standby.signal"), "");
  await clone.start();
  expect(await add()).toMatchObject({ status: 422, body: { code: "node-is-standby" } });
  await withSession(url, (client) => client.query("select pg_promote()"));
  expect(await add()).toMatchObject({
    status: 409,
    body: { code: "same-database", message: expect.stringContaining("cannot be reached") },
  });
  await original.start();
  expect((await add()).status).toBe(201);
});

async function replaceData(target, source) {
  rmSync(target, { recursive: true });
  await run("cp", ["-a", source, target]);
}

test("the orchestrator says when its control database is down, and serves again when it is back", async () => {
  await using server = await startPostgres({ settings: QUIET });
  await using fleet = await startFleet({ worker: false, control: server, nodes: 1 });
  await fleet.must("POST", "/keyspaces", keyspace);
  const poll = fleet.api("GET", "/keyspaces/app/map?after=1");

  await server.stop({ immediate: true });
  for (const answer of [
    await poll,
    await fleet.api("GET", "/health"),
    await fleet.api("DELETE", "/nodes/pg1"),
  ]) {
    expect(answer).toMatchObject({ status: 503, body: { code: "control-unavailable" } });
  }
  await server.start();
  await until(async () => (await fleet.api("GET", "/health")).status === 200);
  const next = fleet.must("GET", "/keyspaces/app/map?after=1");
  await fleet.addNode();
  expect((await next).version).toBe(2);
});

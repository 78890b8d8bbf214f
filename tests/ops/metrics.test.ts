import { readFileSync } from "node:fs";
import { prometheusObserver } from "@reshard/router";
import { createBank, startFleet, startProxy, until } from "@reshard/testkit";
import client from "prom-client";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { open } from "../router/open.ts";
import { bearer, logLines } from "./support.ts";

const fleet = await startFleet({ worker: false });
afterAll(() => fleet[Symbol.asyncDispose]());
const [pg1, pg2] = fleet.nodes;
await createBank(fleet, { shards: 3, accounts: 100 });
const { id } = await fleet.must("POST", "/moves", {
  keyspace: "bank",
  shards: [0],
  to: "pg2",
  cutover: "manual",
});

const scrape = async (url = fleet.url) =>
  (await fetch(`${url}/metrics`, { headers: bearer(fleet.readToken) })).text();
const samplesOf = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^reshard_(\S+) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );
const samples = async (url?) => samplesOf(await scrape(url));
const reaches = (series, wanted, url?) =>
  until(async () => (await samples(url))[series] === wanted, {
    what: `${series} = ${wanted}`,
    intervalMs: 100,
  });
const ofBank = (name, more = "") => `${name}{keyspace="bank"${more}}`;
const readDoc = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");

let exported = "";
let workerUrl: string;

test("a move with no worker shows as stuck, and a keyspace on one node as skewed", async () => {
  await fleet.must("GET", "/keyspaces/bank/stats");
  await reaches(ofBank("keyspace_skew", ',measure="bytes"'), 2);
  exported += await scrape();
  expect(samplesOf(exported)).toMatchObject({
    control_up: 1,
    [ofBank("moves", ',state="queued"')]: 1,
    [ofBank("moves_unattended")]: 1,
    [ofBank("moves_mismatched")]: 0,
    [ofBank("shards_unowned")]: 0,
    [ofBank("shards_contested")]: 0,
    [ofBank("node_shards", ',node="pg1"')]: 3,
    'node_retained_wal_bytes{node="pg1"}': 0,
  });
  expect(samplesOf(exported)[ofBank("move_phase_seconds", ',phase="check"')]).toBeGreaterThan(0);
});

test("a lone worker serves its health to anyone, its metrics to a token, and nothing else", async () => {
  const worker = await fleet.startWorker({ args: ["--port", "0"] });
  workerUrl = (await until(() => logLines(worker).find(({ msg }) => msg === "listening"))).url;
  expect(workerUrl).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const status = async (path, headers?) => (await fetch(workerUrl + path, { headers })).status;
  expect([await status("/health/live"), await status("/health/ready")]).toEqual([200, 200]);
  expect([await status("/metrics"), await status("/nodes", bearer(fleet.token))]).toEqual([401, 404]);

  await fleet.waitForMove(id, "ready");
  expect((await samples(workerUrl)).worker_copied_rows_total).toBeGreaterThanOrEqual(100);
  await reaches("worker_attempts", 1, workerUrl);
  await reaches(ofBank("moves_unattended"), 0);
});

test("a mismatch is counted, and a cutover's pause is timed", async () => {
  await pg2.query(
    "set local session_replication_role = replica; set local reshard.mover = on; delete from bank_0.accounts where id = 7",
  );
  await pg1.query("update bank_0.accounts set balance = 0 where id = 7");
  await reaches(ofBank("moves_mismatched"), 1);
  await fleet.waitForMove(
    id,
    ({ state, verification }) => state === "ready" && verification.repaired && verification.ok,
  );
  await pg1.query("update bank_0.accounts set balance = 0 where id = 8");
  await until(async () => (await samples(workerUrl)).worker_applied_changes_total > 0, { intervalMs: 100 });
  await fleet.must("POST", `/moves/${id}/cutover`);
  const { pauseMs } = await fleet.waitForMove(id, "switched");
  await reaches("worker_pause_seconds_count", 1, workerUrl);
  expect((await samples(workerUrl)).worker_pause_seconds_sum).toBeCloseTo(pauseMs / 1000, 6);
  exported += await scrape(workerUrl);
});

test("retained WAL, a shard with no owner and one with two are seen on the nodes", async () => {
  const slot = `reshard_${pg1.database}`.slice(0, 60);
  await pg1.query("select pg_create_logical_replication_slot($1, 'pgoutput')", [slot]);
  await pg1.query("select pg_logical_emit_message(true, 'filler', repeat('x', 1000000))");
  await pg1.query("update reshard.ownership set owned = false where shard = 1");
  await pg2.query(
    "insert into reshard.ownership values ('bank', 2, 'bank_2', true, 'pg2', 1) on conflict (keyspace, shard) do update set owned = true",
  );
  await reaches(ofBank("shards_contested"), 1);
  await reaches(ofBank("shards_unowned"), 1);
  await until(async () => (await samples())['node_retained_wal_bytes{node="pg1"}'] > 1e6, {
    intervalMs: 100,
  });
  await pg1.query("select pg_drop_replication_slot($1)", [slot]);
});

test("a node that hangs holds up no scrape, and one that is gone is reported", async () => {
  await using proxy = await startProxy(pg2.url);
  await fleet.must("PATCH", "/nodes/pg2", { url: proxy.url });
  proxy.halfOpen();
  expect((await samples()).control_up).toBe(1);
  proxy.cut({ refuse: true });
  await reaches('node_up{node="pg2"}', 0);
  expect((await samples())[ofBank("shards_unreachable")]).toBe(1);
  proxy.heal();
  await fleet.must("PATCH", "/nodes/pg2", { url: pg2.url });
});

test("no label holds an id, or anything else that a client chose", async () => {
  await fleet.api("PURGE", "/no-such-route");
  await fleet.api("GET", "/nodes/no-such-node");
  const text = await scrape();
  expect(samplesOf(text)['http_requests_total{method="GET",route="/nodes/:name",status="404"}']).toBe(1);
  expect(text).not.toMatch(new RegExp(`PURGE|no-such|${id}`));
});

test("every metric and label that an alert names is exported, and every metric is in the manual", async () => {
  const registry = new client.Registry();
  const observer = prometheusObserver(client, registry);
  const router = await open(fleet, "bank", {}, { observer });
  await expect(router.query(undefined, "select")).rejects.toThrow();
  await router.close();
  const series = (exported + (await registry.metrics())).split("\n");

  const { rules } = parse(readDoc("alerts.yml")).groups[0];
  expect(rules.length).toBeGreaterThan(6);
  for (const { alert, expr } of rules) {
    const uses = [...expr.matchAll(/(?:by \(([^)]*)\) [(a-z]*)?(reshard_\w+)(?:\{(\w+))?/g)];
    expect(uses, alert).not.toEqual([]);
    for (const [, grouping = "", metric, selector = ""] of uses) {
      const labels = `${grouping} ${selector}`.match(/\w+/g) ?? [];
      const fits = (line) =>
        line.split(/[{ ]/)[0] === metric && labels.every((label) => line.includes(`${label}="`));
      expect(series.some(fits), `${alert}: ${metric} with ${labels}`).toBe(true);
    }
  }
  for (const [, name] of exported.matchAll(/^# TYPE reshard_(\w+)/gm))
    expect(readDoc("operations.md")).toContain(`\`${name}\``);
});

test("without its control database a process is alive, not ready, and says so in its metrics", async () => {
  await using proxy = await startProxy(fleet.control.url);
  const { url } = await fleet.startOrchestrator({ env: { RESHARD_DATABASE_URL: proxy.url } });
  proxy.cut({ refuse: true });
  expect((await fetch(`${url}/health/live`)).status).toBe(200);
  expect((await fetch(`${url}/health/ready`)).status).toBe(503);
  expect((await samples(url)).control_up).toBe(0);
});

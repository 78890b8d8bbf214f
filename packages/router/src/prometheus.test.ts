import { until } from "@reshard/testkit";
import client from "prom-client";
import { expect, test } from "vitest";
import { INSERT, useNodes } from "../test/rig.ts";
import { prometheusObserver } from "./index.ts";

const { start, cutOver, rows } = useNodes();

test("counts calls, refusals and routing errors, and shows the map's version", async () => {
  const registry = new client.Registry();
  const { router, maps } = await start({ observer: prometheusObserver(client, registry) });
  await cutOver();
  await router.query(1, INSERT);
  await expect(router.transaction(0.5, () => {})).rejects.toMatchObject({ code: "invalid-key" });
  await until(() => maps.waiting.size === 1);
  maps.publish({ version: 7 });
  await until(() => router.map().version === 7);
  expect((await registry.metrics()).split("\n")).toEqual(
    expect.arrayContaining([
      'reshard_router_calls_total{keyspace="app",kind="query",outcome="ok"} 1',
      'reshard_router_calls_total{keyspace="app",kind="transaction",outcome="error"} 1',
      'reshard_router_call_seconds_count{keyspace="app",kind="query"} 1',
      'reshard_router_retries_total{keyspace="app",node="a",reason="refused"} 1',
      'reshard_router_refusals_total{keyspace="app",node="a"} 1',
      'reshard_router_errors_total{keyspace="app",code="invalid-key"} 1',
      'reshard_router_map_version{keyspace="app"} 7',
    ]),
  );
});

test("an observer that throws is reported, and fails no call", async () => {
  const errors = [];
  const onCall = () => {
    throw new Error("mine");
  };
  const { router } = await start({ observer: { onCall }, onError: (error) => errors.push(error.message) });
  await router.query(1, INSERT);
  expect([await rows(), errors]).toEqual([{ a: [1], b: [] }, ["mine"]]);
});

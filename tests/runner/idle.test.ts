import { setTimeout as sleep } from "node:timers/promises";
import { sharedNodes, startFleet, startProxy } from "@reshard/testkit";
import { expect, test } from "vitest";
import { createSchemas } from "../plans/support.ts";

/** Long enough for each periodic operation to have its turn. */
const SECONDS = 60;

test("an idle service sends at most 5 queries a second, to all databases and its queue together", async () => {
  await using proxy = await startProxy(sharedNodes()[0]);
  const server = sharedNodes()[0];
  await using fleet = await startFleet({ nodes: 0, control: server });
  for (const name of ["pg1", "pg2"]) await fleet.addNode({ name, server, rewriteUrl: proxy.rewriteUrl });
  await createSchemas(fleet, "app", ["pg1", "pg2"]);
  await fleet.orchestrator.stop();
  await fleet.startOrchestrator({ env: { RESHARD_DATABASE_URL: proxy.rewriteUrl(fleet.control.url) } });
  await fleet.must("GET", "/keyspaces/app/map");

  const before = proxy.queries;
  await sleep(SECONDS * 1000);
  const rate = (proxy.queries - before) / SECONDS;
  console.log(`${rate.toFixed(1)} queries a second`);
  expect(rate).toBeGreaterThan(0);
  expect(rate).toBeLessThanOrEqual(5);
});

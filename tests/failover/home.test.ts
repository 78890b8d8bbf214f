import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { createApp, expectSoon } from "../rows/stage.ts";
import { outcomeOf } from "../support/judge.ts";
import { startHosts } from "./hosts.ts";

test("a former home that is promoted without its handover is fenced, and follows the new home", async () => {
  await using hosts = await startHosts();
  const { fleet, source, target } = hosts;
  const app = await createApp(
    fleet,
    "create table plans (id integer primary key); create table orders (tenant integer primary key)",
    { tables: { orders: "tenant" }, reference: ["plans"] },
  );
  await app.move([1]);
  await source.follow();
  await source.cutOffStandby();
  const request = { node: "pg2", maxPauseMs: 5000, ignoreStandbys: ["spare"] };
  await until(async () => (await fleet.api("POST", `/keyspaces/${app.name}/home`, request)).status === 200, {
    intervalMs: 100,
  });

  await source.failOver();
  await source.settled();
  const insert = `insert into ${app.name}.plans values (1)`;
  expect(await outcomeOf(source.node, insert)).toBe("RS001");
  expect(await outcomeOf(target.node, insert)).toBe("ok");
  await expectSoon(() => app.query(source.node, "select id from plans"), [{ id: 1 }]);
});

import { createDatabase, startFleet } from "@reshard/testkit";
import { expect, test } from "vitest";
import { createApp } from "../rows/stage.ts";
import { outcomeOf } from "../support/judge.ts";

test("a home that is abandoned by force takes no writes to reference tables, until the node returns to it", async () => {
  await using fleet = await startFleet({ nodes: 1, worker: false });
  const [home] = fleet.nodes;
  await using empty = await createDatabase();
  const app = await createApp(
    fleet,
    "create table plans (id serial primary key); create table orders (tenant integer primary key)",
    { tables: { orders: "tenant" }, reference: ["plans"] },
  );
  const outcomes = async () => [
    await outcomeOf(home, `insert into ${app.name}.plans default values`),
    await outcomeOf(home, `select reshard.enter_home('${app.name}', 'pg1')`),
  ];

  await fleet.must("PATCH", "/nodes/pg1", { url: empty.url, force: true });
  expect(await outcomes()).toEqual(["RS001", "RS001"]);

  await fleet.must("PATCH", "/nodes/pg1", { url: home.url, force: true });
  expect(await outcomes()).toEqual(["ok", "ok"]);
});

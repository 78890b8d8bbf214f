import { startFleet } from "@reshard/testkit";
import { expect, test } from "vitest";
import { createSchemas } from "../plans/support.ts";

test("the doctor names a node that a later release has upgraded, and no request changes it", async () => {
  await using fleet = await startFleet({ nodes: 1, worker: false });
  await createSchemas(fleet, "app", ["pg1"]);
  const node = fleet.node("pg1");
  await node.query("update reshard.format set version = version + 1");

  const { findings } = await fleet.must("GET", "/doctor");
  expect(findings).toContainEqual(expect.objectContaining({ code: "node-format-unknown", object: "pg1" }));
  const files = [{ name: "1.sql", sql: "drop table items" }];
  for (const { body } of [
    await fleet.api("POST", "/keyspaces/app/migrations", { files }),
    await fleet.api("DELETE", "/keyspaces/app"),
  ])
    expect(body).toMatchObject({ code: "node-format-unknown" });
  expect(await node.query("select shard from reshard.ownership")).toEqual([{ shard: 0 }]);
});

import { startFleet } from "@reshard/testkit";
import { expect, test } from "vitest";

test("a shard cannot leave its region, by a move or by a change of its node", async () => {
  await using fleet = await startFleet({ worker: false });
  const place = async (node, region) => (await fleet.api("PATCH", `/nodes/${node}`, { region })).body;
  const move = async () =>
    (await fleet.api("POST", "/moves", { keyspace: "app", shards: [0], to: "pg2" })).body;
  await place("pg1", "eu");
  await fleet.must("POST", "/keyspaces", {
    name: "app",
    nodes: ["pg1"],
    layout: { kind: "schemas", names: ["s0"] },
    routing: { kind: "geo", regions: [{ name: "eu", shards: 1, prefixes: ["de"] }] },
  });

  expect((await move()).code).toBe("outside-region");
  expect((await place("pg1", "us")).code).toBe("outside-region");
  expect((await place("pg2", "eu")).region).toBe("eu");
  expect((await move()).state).toBe("queued");
  expect((await place("pg2", null)).code).toBe("outside-region");
});

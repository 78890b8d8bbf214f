import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { mapOf, serveMap } from "../../test/map-server.ts";
import { createRouter } from "../index.ts";

// No test here connects to a node.
const nodes = ["a", "b"].map((name) => ({ name, address: `postgres://127.0.0.1/${name}` }));
const map = mapOf(nodes, ["s0", "s1"]);
const placed = (...places) => places.map(([node, epoch], id) => ({ id, node, epoch }));

test("follows the map with one waiting request, which close() ends", async () => {
  await using maps = await serveMap(map);
  await using router = await createRouter(maps.options);
  expect(router.route("acme")).toEqual({ shard: 1, node: "a", version: 1 });
  await until(() => maps.waiting.size === 1);
  maps.publish({ version: 2, shards: placed(["a", 1], ["b", 2]) });
  await until(() => maps.waiting.size === 1);
  expect(router.route("acme")).toEqual({ shard: 1, node: "b", version: 2 });
  expect(maps.requests).toBe(3);
  await router.close();
  await until(() => maps.waiting.size === 0);
});

test("takes from a restored control database only what is newer, shard by shard", async () => {
  await using maps = await serveMap({ ...map, version: 9, shards: placed(["b", 4], ["a", 1]) });
  await using router = await createRouter(maps.options);
  await until(() => maps.waiting.size === 1);
  maps.publish({ version: 3, shards: placed(["a", 3], ["b", 2]) });
  await until(() => router.map().shards[1].node === "b");
  expect(router.map()).toMatchObject({ version: 9, shards: placed(["b", 4], ["b", 2]) });
});

test("an older map brings back no old address, and what changes after a restore is followed", async () => {
  const at = (address) => ({ nodes: [{ name: "a", address }, nodes[1]] });
  await using maps = await serveMap({ ...map, version: 9, ...at("postgres://127.0.0.1/new") });
  await using router = await createRouter(maps.options);
  await until(() => maps.waiting.size === 1);
  maps.publish({ version: 3, ...at("postgres://127.0.0.1/old") });
  await until(() => maps.waiting.size === 1);
  expect(router.map()).toMatchObject(at("postgres://127.0.0.1/new"));
  maps.publish({ version: 4, ...at("postgres://127.0.0.1/newer") });
  await until(() => router.map().nodes[0].address.endsWith("newer"));
});

test("a higher generation replaces every placement, and a lower one changes nothing", async () => {
  await using maps = await serveMap({ ...map, shards: placed(["b", 4], ["b", 4]) });
  await using router = await createRouter(maps.options);
  const changed = { version: 2, generation: 2, shards: placed(["a", 1], ["b", 1]) };
  for (const next of [changed, { version: 3, generation: 1, shards: placed(["b", 9], ["a", 9]) }]) {
    await until(() => maps.waiting.size === 1);
    maps.publish(next);
    await until(() => maps.waiting.size === 1);
    expect(router.map()).toMatchObject(changed);
  }
});

test("keeps its map through an outage and a broken map, reports both, and catches up", async () => {
  await using maps = await serveMap(map);
  const codes = new Set();
  await using router = await createRouter({ ...maps.options, onError: (error) => codes.add(error.code) });
  maps.goDown();
  await until(() => codes.has("map-unavailable"));
  maps.publish({ version: 2, shards: placed(["b", 2]) });
  maps.down = false;
  await until(() => codes.has("map-gap"));
  expect(router.map()).toEqual(map);
  maps.publish({ version: 3, shards: placed(["b", 2], ["b", 2]) });
  await until(() => router.route("acme").node === "b");
});

test("at the start, waits for the orchestrator until the deadline, or uses a saved map", async () => {
  await using maps = await serveMap({ ...map, version: 2 });
  maps.goDown();
  await expect(createRouter({ ...maps.options, deadlineMs: 50 })).rejects.toMatchObject({
    code: "map-unavailable",
  });
  await using saved = await createRouter({ ...maps.options, fallbackMap: map });
  expect(saved.route("acme").version).toBe(1);

  const before = maps.requests;
  const starting = createRouter(maps.options);
  await until(() => maps.requests > before + 5);
  maps.down = false;
  await using patient = await starting;
  expect(patient.route("acme").version).toBe(2);
  await until(() => saved.route("acme").version === 2);
});

test.each([
  ["unauthorized", { token: "wrong" }],
  ["unknown-keyspace", { keyspace: "other" }],
  ["invalid-options", { token: undefined }],
  ["invalid-options", { url: "nowhere" }],
  ["invalid-options", { deadline: 5 }],
  ["invalid-map", { fallbackMap: { ...map, keyspace: "other" } }],
])("fails at once with %s for %o", async (code, change) => {
  await using maps = await serveMap(map);
  await expect(createRouter({ ...maps.options, ...change })).rejects.toMatchObject({ code });
  expect(maps.requests).toBeLessThanOrEqual(1);
});

test("refuses one connection string for all nodes", async () => {
  await using maps = await serveMap(map);
  await using router = await createRouter({
    ...maps.options,
    connection: { connectionString: maps.options.url },
  });
  await expect(router.query(1, "select")).rejects.toMatchObject({ code: "invalid-options" });
});

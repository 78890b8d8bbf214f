import { leftovers, startFleet } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { SHOP, shop } from "./register-shop.ts";

const fleet = await startFleet({ worker: false });
afterAll(() => fleet[Symbol.asyncDispose]());
const worker = await fleet.startWorker();
const [home, follower] = fleet.nodes;

test.each([
  ["by its worker", false],
  ["by force when the worker is dead", true],
])("a removed keyspace's feed is taken off both nodes %s", async (_, force) => {
  for (const node of fleet.nodes)
    await node.query(`drop schema public cascade; create schema public; ${SHOP}`);
  await follower.query("delete from plans");
  await fleet.must("POST", "/keyspaces", shop);
  const feed = async () => (await fleet.must("GET", "/keyspaces/shop/references"))[0];
  await fleet.waitForMove((await feed()).id, async () => (await feed()).current);
  expect(await follower.query("select name from plans")).toEqual([{ name: "free" }]);
  expect((await fleet.cli("keyspace", "references", "shop")).output).toMatch(/pg2 +pg1 +yes/);
  expect(await leftovers(home)).toContainEqual(expect.stringMatching(/^slot /));

  if (force) await worker.stop("SIGKILL");
  await fleet.must("DELETE", `/keyspaces/shop?force=${force}`);
  for (const node of fleet.nodes) {
    expect(await leftovers(node)).toEqual([]);
    expect(await node.query("select from pg_namespace where nspname = 'reshard'")).toEqual([]);
  }
});

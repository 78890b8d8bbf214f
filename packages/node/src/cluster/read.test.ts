import { one } from "@reshard/postgres";
import { createDatabase, startProxy } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { readOwnership } from "../stores/ownership.ts";
import { readCluster, readEveryNode } from "./read.ts";

const database = await createDatabase();
const proxy = await startProxy(database.url);
proxy.cut({ refuse: true });
afterAll(async () => {
  await proxy[Symbol.asyncDispose]();
  await database[Symbol.asyncDispose]();
});
const [up, down] = [
  { name: "up", url: database.url },
  { name: "down", url: proxy.url },
];
const parts = { ownership: readOwnership };

test("a node that is down, or does not answer in time, is part of the reading", async () => {
  const slow = (client, { name }) => one(client, `select pg_sleep(${name === "slow" ? 20 : 0})`);
  const { nodes, failures } = await readCluster(
    [down, up, { ...up, name: "slow" }],
    { ...parts, slow },
    { timeoutMs: 3000 },
  );
  expect(nodes).toMatchObject([{ node: up, ownership: [] }]);
  expect(failures.map(({ node, error }) => [node.name, error.code])).toEqual([
    ["down", "node-unreachable"],
    ["slow", "node-error"],
  ]);
});

test("a caller that needs its nodes is refused, unless it can do without the one that is down", async () => {
  await expect(readEveryNode([up, down], parts)).rejects.toMatchObject({ code: "node-unreachable" });
  await expect(readEveryNode([up, down], parts, new Set(["down"]))).rejects.toMatchObject({
    code: "node-unreachable",
  });
  expect(await readEveryNode([up, down], parts, new Set(["up"]))).toEqual([{ node: up, ownership: [] }]);
});

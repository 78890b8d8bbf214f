import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { startStage } from "../rows/stage.ts";
import { createApp } from "./app.ts";

test("a change of rule that a node's failure cut short is made once, though its request is sent again", async () => {
  await using stage = await startStage();
  const { fleet, proxy } = stage;
  const placement = { pg1: [0], pg2: [1] };
  const app = await createApp(
    fleet,
    "int",
    { kind: "hash", shards: 2 },
    { nodes: ["pg1", "pg2"], placement },
  );
  await app.register();
  const double = () =>
    fleet.api("POST", `/keyspaces/${app.name}/routing`, { kind: "double" }, { "idempotency-key": "once" });

  // The change's last step on a node, by when it can only roll forward.
  void proxy.on("set earlier = null", { before: () => proxy.cut() });
  expect((await double()).body.code).toBe("node-error");
  await until(async () => !(await fleet.must("GET", `/keyspaces/${app.name}`)).changing);

  expect((await double()).status).toBe(200);
  expect(await app.map()).toMatchObject({ generation: 2, routing: { shards: 4 } });

  // A refusal still leaves its key free for another request.
  const send = (change) =>
    fleet.api("POST", `/keyspaces/${app.name}/routing`, change, { "idempotency-key": "twice" });
  proxy.cut({ refuse: true });
  expect((await send({ kind: "double" }).finally(proxy.heal)).body.code).toBe("node-unreachable");
  expect((await send({ kind: "halve" })).status).toBe(200);
});

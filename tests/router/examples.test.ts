import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { type Fleet, startFleet, until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as withDrizzle from "../../examples/drizzle/src/orders.ts";
import * as withPg from "../../examples/pg/src/orders.ts";
import { createApp } from "../../examples/wallet/src/app.ts";
import { SCHEMA } from "../../examples/wallet/src/schema.ts";
import { startMove } from "../support/shard.ts";
import { createKeyspace, open } from "./open.ts";

const example = (path) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

let fleet: Fleet;
beforeAll(async () => {
  fleet = await startFleet();
});
afterAll(() => fleet[Symbol.asyncDispose]());

/** Takes steps, at least six, until some shards have switched nodes. Gives their number. */
async function whileMoving(keyspace, shards, step) {
  const move = await startMove(fleet, keyspace, { shards });
  let [steps, moving] = [0, true];
  const stepping = async () => {
    while (moving || steps < 6) await step(steps++);
  };
  await Promise.all([stepping(), move.reach("switched").finally(() => (moving = false))]);
  return steps;
}

test("orders are placed, refunded and counted through pg and Drizzle during a move", async () => {
  const app = await createKeyspace(fleet, "rows", await readFile(example("pg/schema.sql"), "utf8"), {
    orders: "tenant_id",
  });
  await using router = app.router;
  const steps = await whileMoving(app.name, [0, 1], async (step) => {
    const tenant = BigInt(step % 8);
    for (const { placeOrder, refund } of [withPg, withDrizzle]) {
      await placeOrder(router, tenant, "0.10");
      const { id } = await placeOrder(router, tenant, "7");
      expect([await refund(router, tenant, id), await refund(router, tenant, id)]).toEqual([true, false]);
    }
    expect(await withDrizzle.countFrom(router, "1")).toBe(2 * (step + 1));
  });
  expect(await withPg.revenue(router)).toEqual({ orders: String(2 * steps), total: (steps / 5).toFixed(2) });
  await withPg.placeOrder(router, 3n, "10");
  expect((await withPg.biggestOrders(router, 2)).map(({ total }) => total)).toEqual(["10", "0.10"]);
});

test("the wallet keeps emails unique and loses no money during a move", async () => {
  await fleet.node("pg1").query(SCHEMA);
  expect(await fleet.cli("keyspace", "create", "-f", example("wallet/keyspace.yaml"))).toMatchObject({
    code: 0,
  });
  await using router = await open(fleet, "wallet");
  await using app = createApp(router);
  const post = async (url, body) => (await app.inject({ method: "POST", url, body })).statusCode;
  const get = async (url) => (await app.inject(url)).json();

  await post("/accounts", { email: "bank@example.com" });
  const steps = await whileMoving("wallet", [...Array(32).keys()], async (step) => {
    const email = `user${step}@example.com`;
    expect([
      await post("/accounts", { email }),
      await post("/accounts", { email: email.toUpperCase() }),
    ]).toEqual([201, 409]);
    const pay = () => post("/payments", { from: email, to: "bank@example.com", amount: 60 });
    expect([await pay(), await pay()]).toEqual([202, 409]);
  });
  await until(async () => (await get("/totals")).balance === String(100 * (steps + 1)));
  expect((await get("/accounts")).rows[0]).toMatchObject({
    email: "bank@example.com",
    balance: String(100 + 60 * steps),
  });
  expect(await post("/accounts", { email: "none" })).toBe(400);
});

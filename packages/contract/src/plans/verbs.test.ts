import { expect, test } from "vitest";
import { firstOrders, ordersAfter } from "./verbs.ts";

test("a drain that has only its change of home left can be paused and cancelled, until that is made", () => {
  const plan = { state: "running", orders: firstOrders, blueprint: { moves: [], home: "pg2" } };
  expect(ordersAfter("pause", plan, [])).toMatchObject({ paused: true });
  expect(ordersAfter("cancel", plan, [])).toMatchObject({ aim: "cancel" });
  expect(() => ordersAfter("cancel", { ...plan, change: "made" }, [])).toThrow("not possible");
});

import { firstOrders } from "@reshard/contract";
import { expect, test } from "vitest";
import { commandsFor, failureOf, statusOf, Traffic } from "./decide.ts";

const move = (id, state, more = {}) => ({
  ...{ id, state, from: "pg1", to: id, goal: "move", options: { retainMs: null } },
  ...{ switchedAt: state === "switched" ? new Date() : null, finishedAt: null, ...more },
});
const planOf = (orders = {}) => ({
  orders: { ...firstOrders, ...orders },
  blueprint: { moves: Array(3) },
  fault: null,
});
const told = (orders, moves, limit) =>
  commandsFor(planOf(orders).orders, moves, new Traffic(moves, limit)).map(({ id, verb }) => `${verb} ${id}`);

test("a failed move fails the plan, until a resume or a cancel is on its way to it", () => {
  const moves = [
    move("a", "running"),
    move("b", "failed", { error: { code: "verify-failed", message: "It differs" } }),
  ];
  expect(statusOf(planOf(), moves, null)).toMatchObject({
    state: "failed",
    error: { code: "verify-failed" },
  });
  expect(told({}, moves, 2)).toEqual([]);
  expect([{ resuming: true }, { aim: "cancel" }].map((orders) => failureOf(planOf(orders), moves))).toEqual([
    null,
    null,
  ]);
  expect(told({ resuming: true }, moves, 2)).toEqual(["resume b"]);
});

test("a rollback cancels at once what has not switched, and switches the rest back in turns", () => {
  const moves = [move("a", "switched"), move("b", "switched"), move("c", "running")];
  expect(told({ aim: "rollback" }, moves, 2)).toEqual(["rollback a", "cancel c"]);
});

test("a cutover reaches only the moves that were ready when it was asked for", () => {
  const moves = [move("a", "ready"), move("b", "ready")];
  expect(told({ approved: ["b"] }, moves, 2)).toEqual(["cutover b"]);
  expect(told({ approved: ["b"], paused: true }, moves, 2)).toEqual(["pause a", "pause b"]);
});

test("a cancelled plan has not ended while a switched move keeps its old copy", () => {
  expect(statusOf(planOf({ aim: "cancel" }), [move("a", "switched")], null)).toMatchObject({
    state: "cancelled",
    finished: false,
  });
});

test("a rollback does not wait its turn while the old copy's time runs out", () => {
  const moves = ["a", "b"].map((id) => move(id, "switched", { options: { retainMs: 60_000 } }));
  expect(told({ aim: "rollback" }, moves, 1)).toEqual(["rollback a", "rollback b"]);
});

test("a verb that waits for another plan's moves says so", () => {
  const { waitingFor } = statusOf(planOf({ cleanup: true }), [move("a", "switched")], null);
  expect(waitingFor).toContain("cleanup");
});

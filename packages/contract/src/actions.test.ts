import { expect, test } from "vitest";
import { applyVerb, moveActions } from "./moves/verbs.ts";
import { firstOrders, ordersAfter, planActions } from "./plans/verbs.ts";

const at = new Date();
const start = { goal: "move", pauseRequested: false, approved: false, switchedAt: null, rolledBackAt: null };
const broken = { code: "reverse-stream-broken" };

test.each([
  ["resume cancel", { state: "failed", phase: "copy" }],
  ["pause cancel", { state: "queued", phase: "check" }],
  ["resume cancel", { state: "running", phase: "copy", pauseRequested: true }],
  ["cutover pause cancel", { state: "ready", phase: "verify" }],
  ["pause cancel", { state: "ready", phase: "verify", approved: true }],
  ["", { state: "running", phase: "cleanup", goal: "cancel" }],
  ["resume", { state: "failed", phase: "cleanup", goal: "cancel" }],
  ["rollback cleanup", { state: "switched", phase: "retain", switchedAt: at }],
  [
    "resume rollback cleanup",
    { state: "switched", phase: "retain", switchedAt: at, error: broken, reverseStreamFault: broken },
  ],
  ["resume rollback cleanup", { state: "failed", phase: "retain", switchedAt: at }],
  ["cutover pause cleanup", { state: "ready", phase: "verify", goal: "rollback", switchedAt: at }],
  ["resume cleanup", { state: "failed", phase: "copy", goal: "rollback", switchedAt: at }],
  ["", { state: "running", phase: "cleanup", goal: "rollback", switchedAt: at, rolledBackAt: at }],
  ["", { state: "running", phase: "cleanup", goal: "cleanup", switchedAt: at }],
  ["", { state: "done", phase: "cleanup", goal: "cleanup", switchedAt: at, finishedAt: at }],
])("the actions are [%s] for %j, and the state machine acts on each", (verbs, fields) => {
  const move = { ...start, ...fields };
  const actions = moveActions(move);
  expect(actions.join(" ")).toBe(verbs);
  for (const verb of actions) expect(applyVerb(verb, move, true)).not.toBeNull();
});

const MOVES = {
  copying: { state: "running", phase: "copy" },
  ready: { state: "ready", phase: "verify" },
  switched: { state: "switched", phase: "retain", switchedAt: at },
  done: { state: "done", phase: "cleanup", goal: "cleanup", switchedAt: at },
};

test.each([
  ["pause cancel", "running", "copying", {}],
  ["cutover pause cancel rollback cleanup", "running", "ready switched", {}],
  ["resume cancel", "paused", "ready", { paused: true }],
  ["resume pause cancel", "failed", "copying", {}],
  ["rollback cleanup", "switched", "switched", {}],
  ["cleanup", "switched", "switched done", {}],
  ["rollback cleanup", "cancelled", "switched", { aim: "cancel" }],
  ["pause", "running", "switched", { aim: "rollback" }],
  ["", "running", "switched", { cleanup: true }],
])(
  "the actions are [%s] for a %s plan with moves that are %s, and it takes each",
  (verbs, state, kinds, given) => {
    const moves = kinds.split(" ").map((kind) => MOVES[kind]);
    const orders = { ...firstOrders, ...given };
    const plan = { state, orders, blueprint: { moves } };
    const actions = planActions(plan, moves);
    expect(actions.join(" ")).toBe(verbs);
    for (const verb of actions) expect(ordersAfter(verb, plan, moves)).not.toBeNull();
  },
);

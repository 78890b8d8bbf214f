import { expect, test } from "vitest";
import { applyVerb, verbs } from "./verbs.ts";

const fresh = {
  state: "running",
  goal: "move",
  pauseRequested: false,
  approved: false,
  inDoubt: false,
  switchedAt: null,
  rolledBackAt: null,
};
const switched = { ...fresh, state: "switched", switchedAt: new Date(0) };
const rollingBack = { ...switched, state: "running", goal: "rollback" };
const rolledBack = { ...rollingBack, rolledBackAt: new Date(1) };

function judge(verb, move) {
  try {
    return applyVerb(verb, move, true) ? "changes" : "repeats";
  } catch (error) {
    return error.code;
  }
}

// Each move, the verbs that change it, and the verbs that are harmless repeats.
const cases = [
  ["running", fresh, "pause cancel", "resume"],
  ["ready", { ...fresh, state: "ready" }, "cutover pause cancel", "resume"],
  ["paused", { ...fresh, state: "paused", pauseRequested: true }, "resume cancel", "pause"],
  ["failed", { ...fresh, state: "failed" }, "resume pause cancel", ""],
  ["cancelling", { ...fresh, goal: "cancel" }, "", "resume cancel cleanup"],
  ["switched", switched, "rollback cleanup", "resume cutover"],
  ["failed after its switch", { ...switched, state: "failed" }, "resume rollback cleanup", "cutover"],
  ["cleaning up", { ...switched, state: "running", goal: "cleanup" }, "", "resume cutover cleanup"],
  ["rolling back", rollingBack, "pause cleanup", "resume rollback"],
  ["past its rollback's commit point", rolledBack, "", "resume rollback cleanup"],
  ["done", { ...switched, state: "done", goal: "cleanup" }, "", "cutover cleanup"],
  ["rolled back", { ...rolledBack, state: "rolled-back" }, "", "rollback cleanup"],
  ["cancelled", { ...fresh, state: "cancelled", goal: "cancel" }, "", "cancel cleanup"],
];

test.each(cases)("a move that is %s takes only the verbs that make sense", (_, move, changes, repeats) => {
  const having = (outcome) => verbs.filter((verb) => judge(verb, move) === outcome);
  expect(having("changes").join(" ")).toBe(changes);
  expect(having("repeats").join(" ")).toBe(repeats);
  for (const verb of having("changes"))
    expect(judge(verb, { ...move, ...applyVerb(verb, move, true) })).toBe("repeats");
});

test("cleanup of a failed rollback that has committed keeps the goal, so the owner's copy is safe", () => {
  expect(applyVerb("cleanup", { ...rolledBack, state: "failed" }, false)).toMatchObject({
    goal: "rollback",
    state: "running",
  });
});

test("a refusal names the state and what is possible", () => {
  expect(() => applyVerb("cancel", switched, true)).toThrow(
    expect.objectContaining({
      code: "wrong-state",
      message: expect.stringContaining("switched"),
      hint: "Possible now: rollback, cleanup.",
    }),
  );
});

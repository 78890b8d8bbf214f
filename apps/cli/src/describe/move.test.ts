import { expect, test } from "vitest";
import { consequences } from "./move.ts";

test.each([
  ["move", "retain", "old"],
  ["rollback", "verify", "old"],
  ["rollback", "cleanup", "new"],
  ["cancel", "copy", "new"],
])("cleanup toward %s in %s says that it deletes the copy on the %s node", (goal, phase, node) => {
  const switchedAt = goal === "cancel" ? null : "2027-01-01T00:00:00Z";
  const question = consequences.cleanup({ from: "old", to: "new", goal, phase, switchedAt });
  expect(question).toContain(`deletes the shards' copy on ${node}.`);
  expect(question.includes("gives up the rollback")).toBe(phase === "verify");
});

test("before the cutover, cleanup and rollback say that they would be refused", () => {
  const move = { from: "old", to: "new", goal: "move", phase: "copy", switchedAt: null };
  for (const verb of ["cleanup", "rollback"]) expect(consequences[verb](move)).toContain("is refused");
});

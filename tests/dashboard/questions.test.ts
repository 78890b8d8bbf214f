import { expect, test } from "vitest";
import { moveQuestions, planQuestions } from "../../apps/dashboard/src/questions.ts";
import { planVerbs, verbs } from "../../packages/contract/src/index.ts";

test("every verb but pause and resume asks first", () => {
  const shown = { keyspace: "app", shards: [0], moves: [], estimate: { bytes: "0" }, options: {} };
  expect(verbs.filter((verb) => !moveQuestions(shown)[verb])).toEqual(["resume", "pause"]);
  expect(planVerbs.filter((verb) => !planQuestions(shown)[verb])).toEqual(["resume", "pause"]);
});

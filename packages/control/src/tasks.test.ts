import { expect, test } from "vitest";
import { Tasks } from "./tasks.ts";

test("staggered tasks run in turn, and one that hangs holds up no other", async () => {
  const [tasks, hang, steps] = [new Tasks(), Promise.withResolvers(), []];
  for (const key of ["a", "hangs", "b", "hangs"]) {
    const task = async () => {
      steps.push(`start ${key}`);
      await (key === "hangs" ? hang.promise : new Promise(setImmediate));
      steps.push(`end ${key}`);
    };
    await tasks.stagger(key, task, expect.unreachable);
  }
  expect(steps).toEqual(["start a", "end a", "start hangs", "start b", "end b"]);
  hang.resolve();
  await tasks.close();
});

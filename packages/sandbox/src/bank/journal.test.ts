import { expect, test } from "vitest";
import { Journal } from "./journal.ts";

test("gaps lie between one shard's acknowledged writes, the longest first", () => {
  const journal = new Journal();
  for (const [at, shard, node, outcome = "acknowledged"] of [
    [0, 0, "pg1"],
    [5, 0, "pg1"],
    [20, 1, "pg1"],
    [30, 0, undefined, "failed"],
    [45, 0, "pg2"],
    [50, 1, "pg1"],
  ]) {
    journal.record({ at, shard, node, outcome });
  }
  expect(journal.gaps().map((gap) => gap.ms)).toEqual([40, 30, 5]);
  expect(journal.gaps({ shards: [0], since: 6 })).toEqual([
    { shard: 0, from: 5, to: 45, ms: 40, handover: true },
  ]);
  expect(journal.gaps({ until: 4 }).map((gap) => gap.ms)).toEqual([5]);
});

import { QUIET } from "@reshard/testkit";
import { expect, test } from "vitest";
import { kindsOf } from "./kinds.ts";
import { format } from "./report.ts";
import { runFaults } from "./run.ts";
import { stepsOf } from "./steps.ts";

const seed = Number(process.env.RESHARD_TEST_SEED ?? 1);
const count = kindsOf("schemas").length + stepsOf("schemas").length;

test(`each kind of fault, and one at each step of the cutover, harms no write and no move (--count ${count} --seed ${seed})`, {
  timeout: 900_000,
}, async ({ annotate }) => {
  const report = await runFaults({ count, seed, settings: QUIET });
  await annotate(format(report));

  expect(report.problems).toEqual([]);
  expect(Object.keys(report.faults)).toEqual(kindsOf("schemas").sort());
  expect(Object.keys(report.steps)).toHaveLength(stepsOf("schemas").length);
  expect(report.probes).toBeGreaterThan(100);
  expect(report.afterKill.ms).toBeLessThan(15_000);
});

const kinds = kindsOf("rows").sort();

test(`each kind of fault harms nothing in shared tables (--layout rows --count ${kinds.length} --seed ${seed})`, {
  timeout: 900_000,
}, async () => {
  const report = await runFaults({ count: kinds.length, seed, settings: QUIET, bank: { layout: "rows" } });
  expect(report.problems).toEqual([]);
  expect(Object.keys(report.faults)).toEqual(kinds);
});

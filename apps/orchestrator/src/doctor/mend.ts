import { type Control, driverError } from "@reshard/control";
import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";
import { confirm, examine, keyOf } from "./examine.ts";
import type { Problem } from "./problem.ts";

const diagnosisSchema = findingSchema.extend({
  fix: z.string().nullable().describe("What mending does about it. null if that is left to the operator"),
});
export type Diagnosis = z.infer<typeof diagnosisSchema>;

export const reportSchema = z.object({ fixed: z.array(diagnosisSchema), findings: z.array(diagnosisSchema) });
export type DoctorReport = z.infer<typeof reportSchema>;

const maxRounds = 12;

export const show = (problems: Problem[]): Diagnosis[] =>
  problems.flatMap(({ findings, fix }) =>
    findings.map((finding) => ({ ...finding, fix: fix?.what ?? null })),
  );

/** Mends the first tier that has anything `wanted` to mend, and looks again. */
export async function mend(
  control: Control,
  wanted: (problem: Problem) => boolean = () => true,
): Promise<DoctorReport> {
  const fixed: Problem[] = [];
  const failures = new Map<string, string>();
  const isDue = (problem: Problem) => problem.fix && wanted(problem) && !failures.has(keyOf(problem));
  for (let round = 1; ; round++) {
    const tiers = await confirm(control, await examine(control));
    const due = tiers.find((tier) => tier.some(isDue))?.filter(isDue);
    if (!due || round > maxRounds) {
      const left = tiers.flat().map((problem) => {
        const failure = failures.get(keyOf(problem));
        const hint = `The fix failed: ${failure}. Remove the cause and run it again.`;
        return failure
          ? { ...problem, findings: problem.findings.map((each) => ({ ...each, hint })) }
          : problem;
      });
      return { fixed: show(fixed), findings: show(left) };
    }
    for (const problem of due) {
      await problem.fix?.run().then(
        () => fixed.push(problem),
        (error) => failures.set(keyOf(problem), driverError(error).message),
      );
    }
  }
}

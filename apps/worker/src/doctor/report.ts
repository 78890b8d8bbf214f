import type { Control } from "@reshard/control";
import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";
import { confirm, examine, keyOf } from "./examine.ts";
import type { Problem } from "./problem.ts";

const diagnosisSchema = findingSchema.extend({
  fix: z.string().nullable().describe("What mending does about it. null if that is left to the operator"),
});
export type Diagnosis = z.infer<typeof diagnosisSchema>;

export const reportSchema = z.object({
  fixed: z.array(diagnosisSchema),
  findings: z.array(diagnosisSchema),
  busy: z
    .array(z.object({ keyspace: z.string(), with: z.string() }))
    .optional()
    .describe("The keyspaces that cannot be judged until a change of them ends. Absent if there is none"),
});
export type DoctorReport = z.infer<typeof reportSchema>;

export const show = (problems: Problem[]): Diagnosis[] =>
  problems.flatMap(({ findings, fix }) =>
    findings.map((finding) => ({ ...finding, fix: fix?.what ?? null })),
  );

/**
 * Takes no lock. A keyspace that is being registered, changed or removed looks broken until that is over. A change
 * that both pictures catch halfway held its lock between them, so that is when the locks are read.
 */
export async function diagnose(
  control: Control,
  failures = new Map<string, string>(),
): Promise<DoctorReport> {
  const suspected = await examine(control);
  const names = [...new Set(suspected.flat().flatMap(({ keyspace }) => keyspace ?? []))];
  const holders = await control.locks.holders(names.map((name) => `keyspace ${name}` as const));
  const problems = (await confirm(control, suspected)).flat();
  const busy = names.flatMap((keyspace) => {
    const holder = holders.get(`keyspace ${keyspace}`);
    return holder && problems.some((problem) => problem.keyspace === keyspace)
      ? { keyspace, with: holder }
      : [];
  });
  const left = problems
    .filter((problem) => !busy.some(({ keyspace }) => keyspace === problem.keyspace))
    .map((problem) => {
      const failure = failures.get(keyOf(problem));
      const hint = `The fix failed: ${failure}. Remove the cause and run it again.`;
      return failure
        ? { ...problem, findings: problem.findings.map((each) => ({ ...each, hint })) }
        : problem;
    });
  return { fixed: [], findings: show(left), ...(busy.length > 0 && { busy }) };
}

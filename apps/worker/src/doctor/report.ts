import type { Diagnosis, DoctorReport } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { confirm, examine, keyOf } from "./examine.ts";
import type { Problem } from "./problem.ts";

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

import type { Diagnosis, DoctorReport } from "@reshard/contract";
import type { Command } from "commander";
import { clientFromEnvironment as api } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { exitOnFindings } from "../exit.ts";
import { answer } from "./answer.ts";

/** Findings with one cause share a remedy, which is printed once, after the last of them. */
function lines(findings: Diagnosis[], remedyOf: (finding: Diagnosis) => string): string[] {
  return findings.flatMap((finding, index) => {
    const [line, next] = [`- ${finding.code} (${finding.object}): ${finding.message}`, findings[index + 1]];
    return next && remedyOf(next) === remedyOf(finding) ? [line] : [line, `  ${remedyOf(finding)}`];
  });
}

function describe({ fixed, findings, busy = [] }: DoctorReport, tried: boolean): string[] {
  return [
    ...(fixed.length > 0 ? ["Fixed:", ...lines(fixed, ({ fix }) => String(fix))] : []),
    findings.length > 0 ? "Problems:" : "No problems found.",
    ...lines(findings, ({ fix, hint }) => (fix && !tried ? `With --fix: ${fix}` : hint)),
    ...busy.map(
      (one) => `Not judged: keyspace ${one.keyspace} is locked for ${one.with}. Ask again after that.`,
    ),
  ];
}

async function preview(): Promise<string[]> {
  const report = await api().get<DoctorReport>("/doctor");
  return [...describe(report, false), "This looks again, and mends what it then finds."];
}

export function addDoctorCommand(program: Command): void {
  const doctor = program.command("doctor");
  asksFirst(doctor, preview, "fix")
    .description("compare the map and the ledger with the nodes, and list orphans")
    .option("--fix", "mend all that can be shown to be safe to mend", false)
    .action(async ({ fix }) => {
      const report = await (fix
        ? api().post<DoctorReport>("/doctor/fix")
        : api().get<DoctorReport>("/doctor"));
      await answer(doctor, report, () => describe(report, fix));
      exitOnFindings(report.findings.length > 0);
    });
}

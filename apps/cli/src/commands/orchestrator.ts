import type { AuditEntry, Diagnosis, DoctorReport } from "@reshard/contract";
import type { Command } from "commander";
import { answer, answerPage, paged } from "../answer.ts";
import { api, client, clientSettings } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { exitOnFindings } from "../failure.ts";
import { tableOf } from "../print.ts";

/** Findings with one cause share a remedy, which is printed once, after the last of them. */
function diagnosisLines(findings: Diagnosis[], remedyOf: (finding: Diagnosis) => string): string[] {
  return findings.flatMap((finding, index) => {
    const [line, next] = [`- ${finding.code} (${finding.object}): ${finding.message}`, findings[index + 1]];
    return next && remedyOf(next) === remedyOf(finding) ? [line] : [line, `  ${remedyOf(finding)}`];
  });
}

function describeReport({ fixed, findings, busy = [] }: DoctorReport, tried: boolean): string[] {
  return [
    ...(fixed.length > 0 ? ["Fixed:", ...diagnosisLines(fixed, ({ fix }) => String(fix))] : []),
    findings.length > 0 ? "Problems:" : "No problems found.",
    ...diagnosisLines(findings, ({ fix, hint }) => (fix && !tried ? `With --fix: ${fix}` : hint)),
    ...busy.map(
      (one) => `Not judged: keyspace ${one.keyspace} is locked for ${one.with}. Ask again after that.`,
    ),
  ];
}

async function preview(): Promise<string[]> {
  const report = await api("GET /doctor");
  return [...describeReport(report, false), "This checks again, and repairs what it then finds."];
}

export function addDoctorCommand(program: Command): void {
  const doctor = program.command("doctor");
  asksFirst(doctor, preview, "fix")
    .description("compare the map and the ledger with the nodes, and list orphans")
    .option("--fix", "repair all that can be shown to be safe to repair", false)
    .action(async ({ fix }) => {
      const report = await api(fix ? "POST /doctor/fix" : "GET /doctor");
      await answer(doctor, report, () => describeReport(report, fix));
      exitOnFindings(report.findings.length > 0);
    });
}

const describeAudit = tableOf<AuditEntry>({
  AT: "at",
  USER: "user",
  TOKEN: "access",
  ADDRESS: "address",
  REQUEST: ({ method, path }) => `${method} ${path}`,
  ANSWER: ({ status, code, location }) => `${status ?? "none"} ${code ?? location ?? ""}`,
});

export function addAuditCommand(program: Command): void {
  const audit = program.command("audit");
  paged(audit)
    .description("list who asked for which change, newest first; --json adds what they sent")
    .option("--user <name>", "only this user's requests")
    .option("--path <path>", "only requests about this resource, such as /moves/<id>")
    .option("--refused", "only requests that were answered with an error")
    .action((filter) => answerPage(audit, client().page("GET /audit", { query: filter }), describeAudit));
}

export function addApiCommands(program: Command): void {
  const noun = program.command("api").description("the orchestrator itself");

  noun
    .command("status")
    .description("say whether the orchestrator is ready, and what your token allows")
    .action(async () => {
      const [{ access }] = await Promise.all([api("GET /whoami"), api("GET /health/ready")]);
      await answer(noun, { url: clientSettings().url, ready: true, access }, ({ url }) => [
        `${url} is ready, and your token may ${access === "write" ? "read and change" : "only read"}`,
      ]);
    });

  noun
    .command("metrics")
    .description("print the orchestrator's metrics, as Prometheus reads them")
    .action(async () => answer(noun, (await api("GET /metrics")).trimEnd().split("\n"), (lines) => lines));

  noun
    .command("spec")
    .description("print the API's OpenAPI document")
    .action(() =>
      answer(noun, api("GET /openapi.json"), (spec) => JSON.stringify(spec, null, 2).split("\n")),
    );
}

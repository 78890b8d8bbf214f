import { hasCode, ReshardError, refuse } from "@reshard/shardmap/error";
import type { Command } from "commander";
import { answer, wantsJson } from "../answer.ts";
import { api, client, unchecked } from "../client.ts";
import { confirm, YES } from "../confirm.ts";
import { exitOnFindings } from "../failure.ts";
import { printLines } from "../print.ts";
import { readClusterFile } from "./cluster-file.ts";
import { describeReport, type Report } from "./describe.ts";
import { type Diff, diffCluster } from "./diff.ts";
import type { Change } from "./steps.ts";

interface ApplyOptions {
  file: string;
  dryRun?: boolean;
  prune?: boolean;
  passwords?: boolean;
  yes?: boolean;
}

const DONE = { add: "added", change: "changed", remove: "removed" };

async function apply(command: Command, { file, dryRun, yes, ...how }: ApplyOptions): Promise<void> {
  const cluster = await readClusterFile(file);

  const [nodes, keyspaces] = await Promise.all([client().all("GET /nodes"), client().all("GET /keyspaces")]);
  const diff = diffCluster(cluster, { nodes, keyspaces }, how);
  const report = await rehearse(diff);
  if (dryRun) {
    exitOnFindings(report.findings.length > 0);
    return answer(command, report, describeReport);
  }

  refuse(report.findings);
  // A variable that is not set stops everything here, before the first change.
  const requests = diff.steps.map(({ change, body }) => ({ change, body: body() }));
  const say = (lines: string[]) => wantsJson(command) || printLines(lines);
  say(describeReport(report));
  const shown = !wantsJson(command) && process.stdout.isTTY;
  if (requests.length > 0 && !yes) await confirm(command, () => (shown ? [] : describeReport(report)));
  for (const [made, { change, body }] of requests.entries()) {
    await send(change, body).catch((error) => {
      const progress = `${made} of ${requests.length} changes were made; apply the file again for the rest`;
      if (error instanceof ReshardError)
        error.message = `Cannot ${change.action} ${change.kind} ${change.name} (${progress}): ${error.message}`;
      throw error;
    });
    say([`${DONE[change.action]} ${change.kind} ${change.name}`]);
  }
  await answer(command, { ...report, applied: true }, () => []);
}

function send({ action, kind, name }: Change, body: object): Promise<unknown> {
  if (action === "add") return api(`POST /${kind}s`, { body: unchecked(body) });
  if (action === "change") return api(`PATCH /${kind}s/:name`, { name, body: unchecked(body) });
  return api(`DELETE /${kind}s/:name`, { name });
}

/** Adds what the API says of each new keyspace, if the nodes are already as they will be. */
async function rehearse({ steps, unlisted, findings }: Diff): Promise<Report> {
  const changes = steps.map(({ change }) => change);
  const report: Report = { changes, unlisted, findings, warnings: [], unchecked: [], applied: false };
  const ready =
    findings.length === 0 && !changes.some(({ kind, action }) => kind === "node" && action !== "remove");
  for (const { change, body } of steps) {
    if (change.kind !== "keyspace" || change.action !== "add") continue;
    const tried =
      ready &&
      (await api("POST /keyspaces", { body: unchecked({ ...body(), dryRun: true }) }).catch((error) => {
        if (!hasCode(error, "read-only-token")) throw error;
      }));
    if (!tried || !("findings" in tried)) report.unchecked.push(change.name);
    else {
      report.findings.push(...tried.findings);
      report.warnings.push(...tried.warnings);
    }
  }
  return report;
}

export function addApplyCommand(program: Command): void {
  program
    .command("apply")
    .description("make the nodes and keyspaces as a file declares them; shows the diff, and asks")
    .requiredOption("-f, --file <file>", "the cluster as YAML or JSON; - for standard input")
    .option("--dry-run", "only show the diff")
    .option("--prune", "also remove what the file's lists lack")
    .option("--passwords", "send the nodes' passwords again, as after they were changed")
    .option(...YES)
    .action((options, command) => apply(command, options));
}

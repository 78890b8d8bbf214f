import type { NodeView, Rehearsal } from "@reshard/contract";
import type { Keyspace } from "@reshard/control";
import { ReshardError, refuse } from "@reshard/shardmap";
import type { Command } from "commander";
import { type ApiClient, clientFromEnvironment, path } from "../client.ts";
import { answer, wantsJson } from "../commands/answer.ts";
import { confirm } from "../confirm.ts";
import { exitOnFindings } from "../exit.ts";
import { printLines } from "../print.ts";
import type { Change } from "./change.ts";
import { readClusterFile } from "./cluster-file.ts";
import { describeReport, type Report } from "./describe.ts";
import { type Diff, diffCluster } from "./diff.ts";

export interface ApplyOptions {
  file: string;
  dryRun?: boolean;
  prune?: boolean;
  passwords?: boolean;
  yes?: boolean;
}

const DONE = { add: "added", change: "changed", remove: "removed" };

export async function apply(command: Command, { file, dryRun, yes, ...how }: ApplyOptions): Promise<void> {
  const cluster = await readClusterFile(file);
  const api = clientFromEnvironment();
  const [nodes, keyspaces] = await Promise.all([
    api.all<NodeView>("/nodes"),
    api.all<Keyspace>("/keyspaces"),
  ]);
  const diff = diffCluster(cluster, { nodes, keyspaces }, how);
  const report = await rehearse(api, diff);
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
    await send(api, change, body).catch((error) => {
      const progress = `${made} of ${requests.length} changes were made; apply the file again for the rest`;
      if (error instanceof ReshardError)
        error.message = `Cannot ${change.action} ${change.kind} ${change.name} (${progress}): ${error.message}`;
      throw error;
    });
    say([`${DONE[change.action]} ${change.kind} ${change.name}`]);
  }
  await answer(command, { ...report, applied: true }, () => []);
}

function send(api: ApiClient, { action, kind, name }: Change, body: object): Promise<unknown> {
  if (action === "add") return api.post(`/${kind}s`, body);
  const route = path`/${`${kind}s`}/${name}`;
  return action === "change" ? api.patch(route, body) : api.delete(route);
}

/** Adds what the API says of each new keyspace, if the nodes are already as they will be. */
async function rehearse(api: ApiClient, { steps, unlisted, findings }: Diff): Promise<Report> {
  const changes = steps.map(({ change }) => change);
  const report: Report = { changes, unlisted, findings, warnings: [], unchecked: [], applied: false };
  const ready =
    findings.length === 0 && !changes.some(({ kind, action }) => kind === "node" && action !== "remove");
  for (const { change, body } of steps) {
    if (change.kind !== "keyspace" || change.action !== "add") continue;
    const tried =
      ready &&
      (await api.post<Rehearsal>("/keyspaces", { ...body(), dryRun: true }).catch((error) => {
        if (error.code !== "read-only-token") throw error;
      }));
    if (!tried) report.unchecked.push(change.name);
    else {
      report.findings.push(...tried.findings);
      report.warnings.push(...tried.warnings);
    }
  }
  return report;
}

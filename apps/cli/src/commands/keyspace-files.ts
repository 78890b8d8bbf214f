import type { Keyspace } from "@reshard/control";
import type { Rehearsal } from "@reshard/orchestrator";
import { ReshardError, refuse } from "@reshard/shardmap";
import { count, ranges } from "@reshard/units";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { exitOnFindings } from "../exit.ts";
import { findingLines, table, warningLines } from "../print.ts";
import { checkSameRouting } from "../routing/same.ts";
import { answer } from "./answer.ts";

type Describe = (keyspace: Keyspace) => string[];

const read = async (file: string) => (await import("../keyspace-file.ts")).readKeyspaceFile(file);

const titled = (head: string[], rows: string[][]) => (rows.length > 0 ? table([head, ...rows]) : []);

const describeRehearsal = ({ placement, blocks, findings, warnings }: Rehearsal) => [
  ...titled(
    ["NODE", "SHARDS"],
    Object.entries(placement).map(([node, shards]) => [node, ranges(shards)]),
  ),
  ...titled(
    ["SEQUENCE", "NODE", "FROM", "TO"],
    blocks.map(({ sequence, node, min, max }) => [sequence, node, count(min), count(max)]),
  ),
  ...warningLines(warnings),
  findings.length ? "The keyspace would be refused:" : "Nothing stands in the way.",
  ...findingLines(findings),
];

/** Registers a keyspace, or with `dryRun` says what that would do. */
export async function create(
  command: Command,
  body: Record<string, unknown>,
  describe: Describe,
): Promise<void> {
  if (body.dryRun !== true) return answer(command, api().post<Keyspace>("/keyspaces", body), describe);
  const rehearsal = await api().post<Rehearsal>("/keyspaces", body);
  await answer(command, rehearsal, describeRehearsal);
  exitOnFindings(rehearsal.findings.length > 0);
}

async function update({
  name,
  layout,
  routing,
  description,
  nodes: _,
  placement: __,
  ...others
}: Record<string, unknown>) {
  if (typeof name !== "string" || !layout) {
    throw new ReshardError(
      "invalid-file",
      'The file needs a "name" and a "layout"',
      "Use the file that made the keyspace.",
    );
  }
  const route = path`/keyspaces/${name}`;
  refuse(checkSameRouting(await api().get<Keyspace>(route), routing));
  // The API refuses any other field, such as a misspelt one.
  return api().patch<Keyspace>(route, { layout, description, ...others });
}

export const fileOption = [
  "-f, --file <file>",
  "the keyspace as JSON or YAML; - for standard input",
] as const;

export function addUpdateCommand(keyspace: Command, describe: Describe): void {
  keyspace
    .command("update")
    .description("give a rows keyspace the layout in a file, as after a migration")
    .requiredOption(...fileOption)
    .action(async ({ file }) => answer(keyspace, update(await read(file)), describe));
}

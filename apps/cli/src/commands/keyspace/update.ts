import type { Keyspace } from "@reshard/control";
import { ReshardError, refuse } from "@reshard/shardmap";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../../client.ts";
import { describeKeyspace } from "../../describe-keyspace.ts";
import { checkSameRouting } from "../../routing/same.ts";
import { answer } from "../answer.ts";
import { FILE, readFile } from "./file-option.ts";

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

export function addUpdateCommand(keyspace: Command): void {
  keyspace
    .command("update")
    .description("give a rows keyspace the layout in a file, as after a migration")
    .requiredOption(...FILE)
    .action(async ({ file }) => answer(keyspace, update(await readFile(file)), describeKeyspace));
}

import type { Keyspace } from "@reshard/control";
import type { Creation } from "@reshard/orchestrator";
import { ReshardError } from "@reshard/shardmap/error";
import { ranges } from "@reshard/units";
import type { Command } from "commander";
import { clientFromEnvironment as api } from "../client.ts";
import { answer } from "../commands/answer.ts";
import { describeKeyspaces, requestOf } from "../commands/keyspace.ts";
import { create, fileOption } from "../commands/keyspace-files.ts";
import { table } from "../print.ts";
import { readSqlFiles } from "./files.ts";

const describe = ({ name, created, placement }: Creation) => [
  ...table([
    ["NODE", "SHARDS"],
    ...Object.entries(placement).map(([node, shards]) => [node, ranges(shards)]),
  ]),
  created ? `created keyspace ${name}` : "Nothing was made, and the SQL was not run.",
];

const invalid = (message: string, hint: string) => new ReshardError("invalid-request", message, hint);

/** `keyspace create` takes a file, or in its place the options of `keyspace add`. */
export function addCreateCommand(keyspace: Command): void {
  const command = keyspace.command("create").option(...fileOption);
  const borrowed = keyspace.commands.find((verb) => verb.name() === "add")?.options ?? [];
  for (const option of borrowed) command.addOption(option);

  async function readRequest(name: string | undefined, { file, ...options }: Record<string, unknown>) {
    if (typeof file !== "string") {
      if (name === undefined) throw invalid("The keyspace is missing", "Give its name, or its file with -f.");
      return requestOf(name, options);
    }
    const { nodes, description, dryRun } = options;
    const overrides = Object.entries({ name, nodes, description, dryRun }).filter(
      ([, value]) => value !== undefined,
    );
    const ignored = borrowed.find(
      (option) =>
        command.getOptionValueSource(option.attributeName()) === "cli" &&
        !overrides.some(([key]) => key === option.attributeName()),
    );
    if (ignored) throw invalid(`${ignored.long} cannot be used with -f`, "Put it in the file.");
    return {
      ...(await (await import("../keyspace-file.ts")).readKeyspaceFile(file)),
      ...Object.fromEntries(overrides),
    };
  }

  command
    .description("register a keyspace, and with --from make its shards first")
    .argument("[name]", "the keyspace's name, if no file gives it")
    .option("--from <path>", "an SQL file, or a folder of migrations, that makes a shard")
    .option("--role <name>", "with --from: the owner of what is made (the database's owner)")
    .action(async (name, { from, role, ...options }) => {
      if (role !== undefined && from === undefined) throw invalid("--role needs --from", "Leave it out.");
      const request = await readRequest(name, options);
      if (from === undefined) return create(keyspace, request, (made: Keyspace) => describeKeyspaces([made]));
      const body = { ...request, role, files: await readSqlFiles([from]) };
      await answer(keyspace, api().post<Creation>("/keyspaces/create", body), describe);
    });
}

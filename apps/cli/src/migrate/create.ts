import type { Keyspace } from "@reshard/control";
import type { Creation } from "@reshard/orchestrator";
import { ReshardError } from "@reshard/shardmap";
import type { Command } from "commander";
import { clientFromEnvironment as api } from "../client.ts";
import { answer } from "../commands/answer.ts";
import { describeKeyspaces, requestOf } from "../commands/keyspace.ts";
import { create } from "../commands/keyspace-files.ts";
import { ranges, table } from "../print.ts";
import { readSqlFiles } from "./files.ts";

const subcommand = (parent: Command, name: string) =>
  parent.commands.find((command) => command.name() === name) as Command;

const describe = ({ name, created, placement }: Creation) => [
  ...table([
    ["NODE", "SHARDS"],
    ...Object.entries(placement).map(([node, shards]) => [node, ranges(shards)]),
  ]),
  created ? `created keyspace ${name}` : "Nothing was made, and the SQL was not run.",
];

const invalid = (message: string, hint: string) => new ReshardError("invalid-request", message, hint);

/** Lets `keyspace create` make the shards, and take the options of `keyspace add` in place of a file. */
export function addCreateFromSql(program: Command): void {
  const keyspace = subcommand(program, "keyspace");
  const command = subcommand(keyspace, "create");
  const own = new Set(command.options.map((option) => option.makeOptionMandatory(false).long));
  const borrowed = subcommand(keyspace, "add").options.filter(({ long }) => !own.has(long));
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
        !overrides.some(([key]) => key === option.name()),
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
    .addHelpText(
      "after",
      "\nExample:\n  reshard keyspace create app --from schema.sql --pattern shard_%04d --shards 64",
    )
    .action(async (name, { from, role, ...options }) => {
      if (role !== undefined && from === undefined) throw invalid("--role needs --from", "Leave it out.");
      const request = await readRequest(name, options);
      if (from === undefined) return create(keyspace, request, (made: Keyspace) => describeKeyspaces([made]));
      const body = { ...request, role, files: await readSqlFiles([from]) };
      await answer(keyspace, api().post<Creation>("/keyspaces/create", body), describe);
    });
}

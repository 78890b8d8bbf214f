import type { Creation, Rehearsal } from "@reshard/contract";
import type { Keyspace } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap/error";
import { type Command, Option } from "commander";
import { clientFromEnvironment as api } from "../../client.ts";
import { describeCreation, describeKeyspace, describeRehearsal } from "../../describe-keyspace.ts";
import { exitOnFindings } from "../../exit.ts";
import { readSqlFiles } from "../../files/sql.ts";
import { answer } from "../answer.ts";
import { list, wholeNumber } from "../parse.ts";
import { FILE, readFile } from "./file-option.ts";

interface Options {
  schemas?: string[];
  pattern?: string;
  shards?: number;
  hash?: string;
  nodes?: string[];
  description?: string;
  dryRun?: boolean;
}

const invalid = (message: string, hint: string) => new ReshardError("invalid-request", message, hint);

const withKeyspaceOptions = (command: Command) =>
  command
    .addOption(
      new Option("--schemas <names>", "each shard's schema, in order, separated by commas")
        .argParser(list)
        .conflicts("pattern"),
    )
    .option("--pattern <pattern>", "the schemas' names as a pattern, such as shard_%04d")
    .option("--shards <count>", "the number of shards; needed with --pattern", wholeNumber)
    .option("--hash <name>", "hashtext (the default), murmur3 or fnv1a")
    .option("--nodes <names>", "search only these nodes", list)
    .option("--description <text>", "a note for operators")
    .option("--dry-run", "only check, and show where the shards would be");

function fromOptions(name: string | undefined, options: Options) {
  const { schemas, pattern, shards = schemas?.length, hash, ...common } = options;
  if (name === undefined) throw invalid("The keyspace is missing", "Give its name, or its file with -f.");
  if (!schemas && !(pattern && shards !== undefined))
    throw invalid("The keyspace's schemas are missing", "Give --schemas, or --pattern with --shards.");
  const layout = { kind: "schemas", names: schemas, pattern };
  return { name, ...common, layout, routing: { kind: "hash", hash, shards } };
}

/** The name, --nodes and --description take the place of the file's. */
async function fromFile(file: string, name: string | undefined, options: Options) {
  const ignored = ["schemas", "pattern", "shards", "hash"].find((option) => option in options);
  if (ignored) throw invalid(`--${ignored} cannot be used with -f`, "Put it in the file.");
  return { ...(await readFile(file)), ...options, ...(name !== undefined && { name }) };
}

/** Registers a keyspace, or with `dryRun` says what that would do. */
async function register(command: Command, body: { dryRun?: unknown }): Promise<void> {
  if (body.dryRun !== true)
    return answer(command, api().post<Keyspace>("/keyspaces", body), describeKeyspace);
  const rehearsal = await api().post<Rehearsal>("/keyspaces", body);
  await answer(command, rehearsal, describeRehearsal);
  exitOnFindings(rehearsal.findings.length > 0);
}

export function addRegisterCommands(keyspace: Command): void {
  withKeyspaceOptions(keyspace.command("add <name>"))
    .description("register a keyspace, adopting its schemas where they are")
    .action((name, options) => register(keyspace, fromOptions(name, options)));

  withKeyspaceOptions(keyspace.command("create").option(...FILE))
    .description("register a keyspace, and with --from make its shards first")
    .argument("[name]", "the keyspace's name, if no file gives it")
    .option("--from <path>", "an SQL file, or a folder of migrations, that makes a shard")
    .option("--role <name>", "with --from: the owner of what is made (the database's owner)")
    .action(async (name, { file, from, role, ...options }) => {
      if (role !== undefined && from === undefined) throw invalid("--role needs --from", "Leave it out.");
      const request = file === undefined ? fromOptions(name, options) : await fromFile(file, name, options);
      if (from === undefined) return register(keyspace, request);
      const body = { ...request, role, files: await readSqlFiles([from]) };
      await answer(keyspace, api().post<Creation>("/keyspaces/create", body), describeCreation);
    });
}

import { ReshardError, refuse } from "@reshard/shardmap/error";
import { type Command, Option } from "commander";
import { answer } from "../answer.ts";
import { api, unchecked } from "../client.ts";
import { describeCreation, describeKeyspaces, describeRehearsal } from "../describe/keyspace.ts";
import { exitOnFindings } from "../failure.ts";
import { readSqlFiles } from "../files/sql.ts";
import { list, wholeNumber } from "../options.ts";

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
async function register(command: Command, body: object): Promise<void> {
  const result = await api("POST /keyspaces", { body: unchecked(body) });
  if (!("findings" in result)) return answer(command, result, describeKeyspaces);
  await answer(command, result, describeRehearsal);
  exitOnFindings(result.findings.length > 0);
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
      await answer(keyspace, api("POST /keyspaces/create", { body: unchecked(body) }), describeCreation);
    });

  keyspace
    .command("update")
    .description("give a rows keyspace the layout in a file, as after a migration")
    .requiredOption(...FILE)
    .action(async ({ file }) => answer(keyspace, update(await readFile(file)), describeKeyspaces));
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
  const { checkSameRouting } = await import("../files/keyspace.ts");
  refuse(checkSameRouting(await api("GET /keyspaces/:name", { name }), routing));
  // The API refuses any other field, such as a misspelt one.
  return api("PATCH /keyspaces/:name", { name, body: unchecked({ layout, description, ...others }) });
}

const FILE = ["-f, --file <file>", "the keyspace as JSON or YAML; - for standard input"] as const;

/** Only a command that is given a file pays for loading its parser. */
const readFile = async (file: string) => (await import("../files/keyspace.ts")).readKeyspaceFile(file);

import type { Keyspace, Placement } from "@reshard/control";
import type { ReferenceView } from "@reshard/orchestrator";
import type { Layout, ShardMap } from "@reshard/shardmap";
import { describeRouting, ReshardError, shardCount } from "@reshard/shardmap";
import { ranges, size } from "@reshard/units";
import { type Command, Option } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { table } from "../print.ts";
import { answer, answerPage, paged } from "./answer.ts";
import { addHomeCommand } from "./home.ts";
import { addUpdateCommand, create } from "./keyspace-files.ts";
import { list, wholeNumber } from "./parse.ts";

type Version = { version: number; at: string; reason: string; shards: Placement[] };

function describeLayout(layout: Layout): string {
  if (layout.kind === "rows")
    return `rows of ${Object.keys(layout.tables).length} tables, home ${layout.home}`;
  const { pattern, names = [] } = layout;
  return `schemas ${pattern ?? names.slice(0, 3).join(",") + (names.length > 3 ? ",…" : "")}`;
}

export const describeKeyspaces = (keyspaces: Keyspace[]) =>
  table([
    ["NAME", "SHARDS", "ROUTING", "LAYOUT", "VERSION", "DESCRIPTION"],
    ...keyspaces.map(({ name, routing, layout, version, description }) => [
      name,
      shardCount(routing),
      describeRouting(routing),
      describeLayout(layout),
      version,
      description,
    ]),
  ]);

const describeReferences = (feeds: ReferenceView[]) =>
  table([
    ["NODE", "HOME", "CURRENT", "LAG", "NOTE"],
    ...feeds.map(({ node, home, current, ending, lagBytes, waitingFor, error }) => [
      node,
      home,
      current ? "yes" : "no",
      lagBytes && size(lagBytes),
      error?.message ?? (waitingFor ? `waiting for ${waitingFor}` : ending ? "ending" : null),
    ]),
  ]);

const byNode = (shards: Placement[]) =>
  [...Map.groupBy(shards, (shard) => shard.node)].map(([node, owned]) => [
    node,
    ranges(owned.map(({ id }) => id)),
  ]);

const describeMap = ({ keyspace, version, shards }: ShardMap) => [
  `${keyspace}, version ${version}`,
  ...table([["NODE", "SHARDS"], ...byNode(shards)]),
];

const describeHistory = (versions: Version[]) =>
  table([
    ["VERSION", "AT", "REASON", "SHARDS"],
    ...versions.map(({ version, at, reason, shards }) => [
      version,
      at,
      reason,
      byNode(shards)
        .map(([node, ids]) => `${ids} on ${node}`)
        .join("; "),
    ]),
  ]);

interface AddOptions {
  schemas?: string[];
  pattern?: string;
  shards?: number;
  hash?: string;
  nodes?: string[];
  description?: string;
  dryRun?: boolean;
}

/** The body of POST /keyspaces for the options of `keyspace add`. */
export function requestOf(name: string, options: AddOptions) {
  const { schemas, pattern, shards = schemas?.length, hash, nodes, description, dryRun } = options;
  if (!schemas && !(pattern && shards !== undefined)) {
    throw new ReshardError(
      "invalid-request",
      "The keyspace's schemas are missing",
      "Give --schemas, or --pattern with --shards.",
    );
  }
  const layout = { kind: "schemas", names: schemas, pattern };
  return { name, nodes, description, dryRun, layout, routing: { kind: "hash", hash, shards } };
}

export function addKeyspaceCommands(keyspace: Command): void {
  const describe = (one: Keyspace) => describeKeyspaces([one]);

  keyspace
    .command("add <name>")
    .description("register a keyspace, adopting its schemas where they are")
    .addOption(
      new Option("--schemas <names>", "each shard's schema, in order, separated by commas")
        .argParser(list)
        .conflicts("pattern"),
    )
    .option("--pattern <pattern>", "the schemas' names as a pattern, such as shard_%04d")
    .option("--shards <count>", "the number of shards; needed with --pattern", wholeNumber)
    .option("--hash <name>", "hashtext, murmur3 or fnv1a", "murmur3")
    .option("--nodes <names>", "search only these nodes", list)
    .option("--description <text>", "a note for operators")
    .option("--dry-run", "only check, and show where the shards would be")
    .action((name, options) => create(keyspace, requestOf(name, options), describe));

  addUpdateCommand(keyspace, describe);

  keyspace
    .command("list")
    .description("list the keyspaces")
    .action(() => answer(keyspace, api().all<Keyspace>("/keyspaces"), describeKeyspaces));

  keyspace
    .command("show <name>")
    .description("show one keyspace")
    .action((name) => answer(keyspace, api().get<Keyspace>(path`/keyspaces/${name}`), describe));

  keyspace
    .command("set <name>")
    .description("change a keyspace's description")
    .requiredOption("--description <text>", "a note for operators")
    .action((name, { description }) =>
      answer(
        keyspace,
        api().patch<Keyspace>(path`/keyspaces/${name}`, { description: description || null }),
        describe,
      ),
    );

  asksFirst(keyspace.command("remove <name>"), (name) => [
    `This forgets keyspace ${name} and its map. Its data stays, and nothing will stop a write to the wrong node.`,
  ])
    .description("take a keyspace's fence off its nodes; its data stays where it is")
    .option("--force", "skip nodes that cannot be reached")
    .action((name, options) =>
      answer(keyspace, api().delete(path`/keyspaces/${name}`, options), () => [`removed keyspace ${name}`]),
    );

  keyspace
    .command("map <name>")
    .description("show which node owns each shard")
    .option("--at <version>", "an earlier version of the map", wholeNumber)
    .action((name, { at }) =>
      answer(keyspace, api().get<ShardMap>(path`/keyspaces/${name}/map`, { version: at }), describeMap),
    );

  paged(keyspace.command("history <name>"))
    .description("list the map's versions, newest first")
    .option("--before <version>", "only versions before this one", wholeNumber)
    .action((name, options) =>
      answerPage(keyspace, path`/keyspaces/${name}/history`, options, describeHistory),
    );

  keyspace
    .command("references <name>")
    .description("show whether each node's reference tables are current")
    .action((name) =>
      answer(keyspace, api().all<ReferenceView>(path`/keyspaces/${name}/references`), describeReferences),
    );

  addHomeCommand(keyspace);

  keyspace
    .command("route <name> <key>")
    .description("say which shard and node a key belongs to")
    .action((name, key) =>
      answer(
        keyspace,
        api().get<{ shard: number; node: string }>(path`/keyspaces/${name}/route`, { key }),
        ({ shard, node }) => [`shard ${shard} on ${node}`],
      ),
    );
}

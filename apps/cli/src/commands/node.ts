import type { Claimed, NodeView as Node } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap/error";
import { ranges, size } from "@reshard/units";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { table } from "../print.ts";
import { answer } from "./answer.ts";
import { howToGiveUrl, readUrl, type UrlOptions, withUrlOptions } from "./database-url.ts";
import { decimal, shardList } from "./parse.ts";

interface NodeOptions extends UrlOptions {
  clientUrl?: string;
  region?: string;
  weight?: number;
  capacity?: string;
  force?: boolean;
}

const describeNodes = (nodes: Node[]) =>
  table([
    ["NAME", "URL", "CLIENT URL", "REGION", "WEIGHT", "CAPACITY", "TIMELINE"],
    ...nodes.map((node) => [
      node.name,
      node.url,
      node.clientUrl,
      node.region,
      node.weight,
      node.capacity && size(node.capacity),
      node.settled ? node.timeline : `${node.timeline} (settling)`,
    ]),
  ]);

const withNodeOptions = (command: Command) =>
  withUrlOptions(command)
    .option("--client-url <url>", "where applications reach the database, if not at its URL")
    .option("--region <name>", "a label for where the node is")
    .option("--weight <number>", "the node's share of the load, relative to the others", decimal)
    .option("--capacity <size>", "the size of the server's disk, for the brake on free space");

/** An empty value clears the field. */
async function nodeFields(options: NodeOptions) {
  const orCleared = (value?: string) => (value === "" ? null : value);
  return {
    url: await readUrl(options),
    clientUrl: orCleared(options.clientUrl),
    region: orCleared(options.region),
    weight: options.weight,
    capacity: orCleared(options.capacity),
    force: options.force,
  };
}

export function addNodeCommands(program: Command): void {
  const node = program.command("node").description("the databases that hold shards");
  const describe = (one: Node) => describeNodes([one]);

  withNodeOptions(node.command("add <name>").description("register a database as a node")).action(
    async (name, options) => {
      const fields = await nodeFields(options);
      if (!fields.url) throw new ReshardError("invalid-request", "The node's URL is missing", howToGiveUrl);
      await answer(node, api().post<Node>("/nodes", { name, ...fields }), describe);
    },
  );

  node
    .command("list")
    .description("list the nodes")
    .action(() => answer(node, api().all<Node>("/nodes"), describeNodes));

  node
    .command("show <name>")
    .description("show one node")
    .action((name) => answer(node, api().get<Node>(path`/nodes/${name}`), describe));

  const forcing = (name: string) => [
    `This takes the database at the URL for ${name}, and gives up the writes that it lacks.`,
  ];
  withNodeOptions(asksFirst(node.command("set <name>"), forcing, "force").description("change a node"))
    .option("--force", "accept a URL whose database is behind, such as a restored backup")
    .action(async (name, options) =>
      answer(node, api().patch<Node>(path`/nodes/${name}`, await nodeFields(options)), describe),
    );

  asksFirst(node.command("claim <name> <keyspace>"), (name, keyspace) => [
    `This makes ${name} the owner of those shards of ${keyspace}, and gives up the writes that it lacks.`,
  ])
    .description("make a node the owner of shards that have none, with the data that it has of them")
    .requiredOption("--shards <list>", "shard numbers and ranges, such as 0-3,7", shardList)
    .action((name, keyspace, { shards }) =>
      answer(node, api().post<Claimed>(path`/nodes/${name}/claim`, { keyspace, shards }), () => [
        `${name} owns shards ${ranges(shards)} of ${keyspace}`,
      ]),
    );

  asksFirst(node.command("remove <name>"), (name) => [
    `This takes reshard's objects off node ${name}, and forgets the node.`,
  ])
    .description("forget a node that holds no shards")
    .action((name) => answer(node, api().delete(path`/nodes/${name}`), () => [`removed node ${name}`]));
}

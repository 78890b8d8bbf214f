import type { Claimed, NodeView as Node } from "@reshard/orchestrator";
import { ReshardError } from "@reshard/shardmap";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { ranges, size, table } from "../print.ts";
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

export function addNodeCommands(node: Command): void {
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
    .action(() => answer(node, api().get<Node[]>("/nodes"), describeNodes));

  node
    .command("show <name>")
    .description("show one node")
    .action((name) => answer(node, api().get<Node>(path`/nodes/${name}`), describe));

  withNodeOptions(node.command("set <name>").description("change a node"))
    .option("--force", "accept a URL whose database is behind, such as a restored backup")
    .action(async (name, options) =>
      answer(node, api().patch<Node>(path`/nodes/${name}`, await nodeFields(options)), describe),
    );

  node
    .command("claim <name> <keyspace>")
    .description("make a node the owner of shards that have none, with the data that it has of them")
    .requiredOption("--shards <list>", "shard numbers and ranges, such as 0-3,7", shardList)
    .addHelpText("after", "\nExample:\n  reshard node claim pg1 app --shards 0-3")
    .action((name, keyspace, { shards }) =>
      answer(node, api().post<Claimed>(path`/nodes/${name}/claim`, { keyspace, shards }), () => [
        `${name} owns shards ${ranges(shards)} of ${keyspace}`,
      ]),
    );

  node
    .command("remove <name>")
    .description("forget a node that holds no shards")
    .action((name) => answer(node, api().delete(path`/nodes/${name}`), () => [`removed node ${name}`]));
}

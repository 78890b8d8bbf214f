import type { NodeView } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap/error";
import { ranges, size } from "@reshard/units";
import type { Command } from "commander";
import { answer } from "../answer.ts";
import { api, client } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { decimal, howToGiveUrl, readUrl, shardList, type UrlOptions, withUrlOptions } from "../options.ts";
import { tableOf } from "../print.ts";

interface NodeOptions extends UrlOptions {
  clientUrl?: string;
  region?: string;
  weight?: number;
  capacity?: string;
  force?: boolean;
}

const describeNodes = tableOf<NodeView>({
  NAME: "name",
  URL: "url",
  "CLIENT URL": "clientUrl",
  REGION: "region",
  WEIGHT: "weight",
  CAPACITY: ({ capacity }) => capacity && size(capacity),
  TIMELINE: ({ settled, timeline }) => (settled ? timeline : `${timeline} (settling)`),
});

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

  withNodeOptions(node.command("add <name>").description("register a database as a node")).action(
    async (name, options) => {
      const { url, ...fields } = await nodeFields(options);
      if (!url) throw new ReshardError("invalid-request", "The node's URL is missing", howToGiveUrl);
      await answer(node, api("POST /nodes", { body: { name, url, ...fields } }), describeNodes);
    },
  );

  node
    .command("list")
    .description("list the nodes")
    .action(() => answer(node, client().all("GET /nodes"), describeNodes));

  node
    .command("show <name>")
    .description("show one node")
    .action((name) => answer(node, api("GET /nodes/:name", { name }), describeNodes));

  const forcing = (name: string) => [
    `This takes the database at the URL for ${name}, and gives up the writes that it lacks.`,
  ];
  withNodeOptions(asksFirst(node.command("set <name>"), forcing, "force").description("change a node"))
    .option("--force", "accept a URL whose database is behind, such as a restored backup")
    .action(async (name, options) =>
      answer(node, api("PATCH /nodes/:name", { name, body: await nodeFields(options) }), describeNodes),
    );

  asksFirst(node.command("claim <name> <keyspace>"), (name, keyspace) => [
    `This makes ${name} the owner of those shards of ${keyspace}, and gives up the writes that it lacks.`,
  ])
    .description("make a node the owner of shards that have none, with the data that it has of them")
    .requiredOption("--shards <list>", "shard numbers and ranges, such as 0-3,7", shardList)
    .action((name, keyspace, { shards }) =>
      answer(node, api("POST /nodes/:name/claim", { name, body: { keyspace, shards } }), () => [
        `${name} owns shards ${ranges(shards)} of ${keyspace}`,
      ]),
    );

  asksFirst(node.command("remove <name>"), (name) => [
    `This takes reshard's objects off node ${name}, and forgets the node.`,
  ])
    .description("forget a node that holds no shards")
    .action((name) => answer(node, api("DELETE /nodes/:name", { name }), () => [`removed node ${name}`]));
}

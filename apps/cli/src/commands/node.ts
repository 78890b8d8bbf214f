import { text } from "node:stream/consumers";
import type { Node } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { type Command, Option } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { table } from "../print.ts";
import { answer } from "./answer.ts";
import { decimal } from "./parse.ts";

interface NodeOptions {
  url?: string;
  urlEnv?: string;
  urlStdin?: boolean;
  clientUrl?: string;
  region?: string;
  weight?: number;
}

const howToGiveUrl = "Pipe the URL in with --url-stdin, or name a variable that holds it with --url-env.";

const describeNodes = (nodes: Node[]) =>
  table([
    ["NAME", "URL", "CLIENT URL", "REGION", "WEIGHT"],
    ...nodes.map((node) => [node.name, node.url, node.clientUrl, node.region, node.weight]),
  ]);

const withNodeOptions = (command: Command) =>
  command
    .addOption(
      new Option("--url <url>", "the database's URL, if it has no password").conflicts([
        "urlEnv",
        "urlStdin",
      ]),
    )
    .addOption(
      new Option("--url-env <variable>", "read the URL from this environment variable").conflicts("urlStdin"),
    )
    .option("--url-stdin", "read the URL from standard input")
    .option("--client-url <url>", "where applications reach the database, if not at its URL")
    .option("--region <name>", "a label for where the node is")
    .option("--weight <number>", "the node's capacity, relative to the others", decimal);

async function readUrl({ url, urlEnv, urlStdin }: NodeOptions): Promise<string | undefined> {
  if (urlStdin) return (await text(process.stdin)).trim();
  if (urlEnv !== undefined) {
    if (process.env[urlEnv]) return process.env[urlEnv];
    throw new ReshardError(
      "invalid-setting",
      "The variable that --url-env names is not set",
      "Give the variable's name, without a $, and export it.",
    );
  }
  if (url && /^[^/]*\/\/[^/@]*:.*@|[?&]\w*password=/i.test(url)) {
    throw new ReshardError(
      "password-in-argument",
      "--url has a password, which other users of this machine can see",
      howToGiveUrl,
    );
  }
  return url;
}

/** An empty value clears the field. */
async function nodeFields(options: NodeOptions) {
  const orCleared = (value?: string) => (value === "" ? null : value);
  return {
    url: await readUrl(options),
    clientUrl: orCleared(options.clientUrl),
    region: orCleared(options.region),
    weight: options.weight,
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

  withNodeOptions(node.command("set <name>").description("change a node")).action(async (name, options) =>
    answer(node, api().patch<Node>(path`/nodes/${name}`, await nodeFields(options)), describe),
  );

  node
    .command("remove <name>")
    .description("forget a node that holds no shards")
    .action((name) => answer(node, api().delete(path`/nodes/${name}`), () => [`removed node ${name}`]));
}

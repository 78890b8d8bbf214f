import type { ReferenceView } from "@reshard/contract";
import type { Keyspace } from "@reshard/control";
import type { ShardMap } from "@reshard/shardmap";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../../client.ts";
import { asksFirst } from "../../confirm.ts";
import {
  describeHistory,
  describeKeyspace,
  describeKeyspaces,
  describeMap,
  describeReferences,
} from "../../describe-keyspace.ts";
import { answer, answerPage, paged } from "../answer.ts";
import { wholeNumber } from "../parse.ts";
import { addHomeCommand } from "./home.ts";
import { addRegisterCommands } from "./register.ts";
import { addUpdateCommand } from "./update.ts";

export function addKeyspaceCommands(program: Command): void {
  const keyspace = program.command("keyspace").description("sets of shards and their maps");
  addRegisterCommands(keyspace);
  addUpdateCommand(keyspace);

  keyspace
    .command("list")
    .description("list the keyspaces")
    .action(() => answer(keyspace, api().all<Keyspace>("/keyspaces"), describeKeyspaces));

  keyspace
    .command("show <name>")
    .description("show one keyspace")
    .action((name) => answer(keyspace, api().get<Keyspace>(path`/keyspaces/${name}`), describeKeyspace));

  keyspace
    .command("set <name>")
    .description("change a keyspace's description")
    .requiredOption("--description <text>", "a note for operators")
    .action((name, { description }) =>
      answer(
        keyspace,
        api().patch<Keyspace>(path`/keyspaces/${name}`, { description: description || null }),
        describeKeyspace,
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

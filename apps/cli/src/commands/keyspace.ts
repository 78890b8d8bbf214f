import type { HomeAnswer } from "@reshard/contract";
import type { Command } from "commander";
import { answer, answerPage, paged } from "../answer.ts";
import { api, client } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { describeHistory, describeKeyspaces, describeMap, describeReferences } from "../describe/keyspace.ts";
import { list, wholeNumber } from "../options.ts";
import { warningLines } from "../print.ts";
import { addRegisterCommands } from "./register.ts";

export function addKeyspaceCommands(program: Command): void {
  const keyspace = program.command("keyspace").description("sets of shards and their maps");
  addRegisterCommands(keyspace);

  keyspace
    .command("list")
    .description("list the keyspaces")
    .action(() => answer(keyspace, client().all("GET /keyspaces"), describeKeyspaces));

  keyspace
    .command("show <name>")
    .description("show one keyspace")
    .action((name) => answer(keyspace, api("GET /keyspaces/:name", { name }), describeKeyspaces));

  keyspace
    .command("set <name>")
    .description("change a keyspace's description")
    .requiredOption("--description <text>", "a note for operators")
    .action((name, { description }) =>
      answer(
        keyspace,
        api("PATCH /keyspaces/:name", { name, body: { description: description || null } }),
        describeKeyspaces,
      ),
    );

  asksFirst(keyspace.command("remove <name>"), (name) => [
    `This forgets keyspace ${name} and its map. Its data stays, and nothing will stop a write to the wrong node.`,
  ])
    .description("take a keyspace's fence off its nodes; its data stays where it is")
    .option("--force", "skip nodes that cannot be reached")
    .action((name, options) =>
      answer(keyspace, api("DELETE /keyspaces/:name", { name, query: options }), () => [
        `removed keyspace ${name}`,
      ]),
    );

  keyspace
    .command("map <name>")
    .description("show which node owns each shard")
    .option("--at <version>", "an earlier version of the map", wholeNumber)
    .action((name, { at }) =>
      answer(keyspace, api("GET /keyspaces/:name/map", { name, query: { version: at } }), describeMap),
    );

  paged(keyspace.command("history <name>"))
    .description("list the map's versions, newest first")
    .option("--before <version>", "only versions before this one", wholeNumber)
    .action((name, options) =>
      answerPage(
        keyspace,
        client().page("GET /keyspaces/:name/history", { name, query: options }),
        describeHistory,
      ),
    );

  keyspace
    .command("references <name>")
    .description("show whether each node's reference tables are current")
    .action((name) =>
      answer(keyspace, client().all("GET /keyspaces/:name/references", { name }), describeReferences),
    );

  keyspace
    .command("home <name> <node>")
    .description("make a node the one on which reference tables are written")
    .option("--max-pause-ms <ms>", "the longest that their writers may wait (default 500)", wholeNumber)
    .option("--ignore-standbys <names>", "standbys not to wait for, or * for all", list)
    .action((name, node, options) =>
      answer(keyspace, api("POST /keyspaces/:name/home", { name, body: { node, ...options } }), describeHome),
    );

  keyspace
    .command("route <name> <key>")
    .description("say which shard and node a key belongs to")
    .action((name, key) =>
      answer(keyspace, api("GET /keyspaces/:name/route", { name, query: { key } }), ({ shard, node }) => [
        `shard ${shard} on ${node}`,
      ]),
    );
}

const describeHome = ({ home, pauseMs, warnings }: HomeAnswer) => [
  pauseMs === null ? `${home} is the home already` : `${home} is the home, after a pause of ${pauseMs} ms`,
  ...warningLines(warnings),
];

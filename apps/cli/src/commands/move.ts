import type { DryRun, LedgerEntry, MoveEvent, MoveView, Verb } from "@reshard/contract";
import { counted, duration, ranges, size } from "@reshard/units";
import { type Command, Option } from "commander";
import { answer, answerPage, paged } from "../answer.ts";
import { api, client } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { consequences, describeMove, describeOptions, headline } from "../describe/move.ts";
import { exitOnFindings } from "../failure.ts";
import { shardList } from "../options.ts";
import { findingLines, tableOf, warningLines } from "../print.ts";
import { watchedMove } from "../watch/move.ts";
import { watch } from "../watch/watch.ts";
import { withMoveOptions } from "./move-options.ts";

const verbs: Record<Verb, string> = {
  pause: "stop working on a move, keeping what is done",
  resume: "go on with a paused or failed move, or with its stopped reverse stream",
  cutover: "let a ready move switch",
  cancel: "give up a move that has not switched",
  rollback: "switch back, with every write made since the cutover",
  cleanup: "drop the old copy; rollback is then no longer possible",
};

const describeMoves = tableOf<MoveView>({
  ID: "id",
  KEYSPACE: "keyspace",
  SHARDS: ({ shards }) => ranges(shards),
  FROM: "from",
  TO: "to",
  STATE: "state",
  PHASE: "phase",
  CREATED: "createdAt",
});

const describeDryRun = ({ from, to, findings, warnings, estimate }: DryRun) => [
  `${from} -> ${to}: ${counted(estimate.tables, "table")}, about ${counted(estimate.rows, "row")}, ${size(estimate.bytes)} and ${duration(estimate.seconds)}`,
  ...warningLines(warnings),
  findings.length ? "The move would be refused:" : "Nothing stands in the way.",
  ...findingLines(findings),
];

const describeEvents = tableOf<MoveEvent>({ AT: "at", KIND: "kind", MESSAGE: "message" });

const describeLedger = tableOf<LedgerEntry>({ NODE: "node", KIND: "kind", NAME: "name" });

const watchOption = () => new Option("--watch", "follow the move until it ends or waits for you");

async function follow(
  command: Command,
  request: MoveView | Promise<MoveView>,
  watching: boolean,
): Promise<void> {
  const move = await request;
  await (watching
    ? watch(command, watchedMove(client(), move.id), move)
    : answer(command, move, describeMove));
}

export function addMoveCommands(program: Command): void {
  const move = program.command("move").description("moves of shards from one node to another");
  withMoveOptions(
    move
      .command("start <keyspace>")
      .description("move shards to another node")
      .requiredOption("--shards <list>", "shard numbers and ranges, such as 0-3,7", shardList)
      .requiredOption("--to <node>", "the node that gets them"),
  )
    .option("--dry-run", "only check and estimate")
    .addOption(watchOption().conflicts("dryRun"))
    .action(async (keyspace, { watch, ...options }) => {
      const result = await api("POST /moves", { body: { keyspace, ...options } });
      if ("id" in result) return follow(move, result, watch);
      await answer(move, result, describeDryRun);
      exitOnFindings(result.findings.length > 0);
    });

  withMoveOptions(
    move.command("set <id>").description("change the options of a move, also while it runs"),
  ).action((id, options) => answer(move, api("PATCH /moves/:id", { id, body: options }), describeOptions));

  paged(move.command("list").description("list moves, newest first"))
    .option("--keyspace <name>", "only this keyspace's")
    .option("--state <state>", "only those in this state")
    .action((options) => answerPage(move, client().page("GET /moves", { query: options }), describeMoves));

  move
    .command("show <id>")
    .description("show one move")
    .action((id) => follow(move, api("GET /moves/:id", { id }), false));

  move
    .command("watch <id>")
    .description("follow a move until it ends or waits for you")
    .action((id) => follow(move, api("GET /moves/:id", { id }), true));

  paged(move.command("events <id>").description("list what happened in a move")).action((id, options) =>
    answerPage(move, client().page("GET /moves/:id/events", { id, query: options }), describeEvents),
  );

  paged(move.command("ledger <id>").description("list what a move has put on the nodes")).action(
    (id, options) =>
      answerPage(move, client().page("GET /moves/:id/ledger", { id, query: options }), describeLedger),
  );

  for (const [verb, description] of Object.entries(verbs) as [Verb, string][]) {
    const command = move
      .command(`${verb} <id>`)
      .description(description)
      .addOption(watchOption())
      .action((id, { watch }) => follow(move, api(`POST /moves/:id/${verb}`, { id }), watch));
    const consequence = consequences[verb];
    if (!consequence) continue;
    asksFirst(command, async (id) => {
      const shown = await api("GET /moves/:id", { id });
      return [`${headline(shown)}, ${shown.state}`, consequence(shown)];
    });
  }
}

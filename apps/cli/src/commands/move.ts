import type { LedgerEntry, Verb } from "@reshard/control";
import type { DryRun, MoveEvent, MoveView } from "@reshard/orchestrator";
import { type Command, Option } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { describeBrakes, describeMove, headline, nextSteps } from "../describe-move.ts";
import { count, duration, findingLines, printLines, ranges, size, table, warningLines } from "../print.ts";
import { watchMove } from "../watch.ts";
import { answer, wantsJson } from "./answer.ts";
import { paged, withBrakeOptions, withMoveOptions } from "./move-options.ts";
import { shardList } from "./parse.ts";

const verbs: Record<Verb, string> = {
  pause: "stop working on a move, keeping what is done",
  resume: "go on with a paused or failed move",
  cutover: "let a ready move switch",
  cancel: "give up a move that has not switched",
  rollback: "switch back, with every write made since the cutover",
  cleanup: "drop the old copy; rollback is then no longer possible",
};

const describeMoves = (moves: MoveView[]) =>
  table([
    ["ID", "KEYSPACE", "SHARDS", "FROM", "TO", "STATE", "PHASE", "CREATED"],
    ...moves.map((move) => [
      move.id,
      move.keyspace,
      ranges(move.shards),
      move.from,
      move.to,
      move.state,
      move.phase,
      move.createdAt,
    ]),
  ]);

const describeDryRun = ({ from, to, findings, warnings, estimate }: DryRun) => [
  `${from} -> ${to}: ${estimate.tables} tables, about ${count(estimate.rows)} rows, ${size(estimate.bytes)} and ${duration(estimate.seconds)}`,
  ...warningLines(warnings),
  findings.length ? "The move would be refused:" : "Nothing stands in the way.",
  ...findingLines(findings),
];

const describeEvents = (events: MoveEvent[]) =>
  table(events.map(({ at, kind, message }) => [at, kind, message]));

const describeLedger = (entries: LedgerEntry[]) =>
  table([["NODE", "KIND", "NAME"], ...entries.map(({ node, kind, name }) => [node, kind, name])]);

const watchOption = () => new Option("--watch", "follow the move until it ends or waits for you");

async function follow(command: Command, request: Promise<MoveView>, watch: boolean): Promise<void> {
  if (!watch) return answer(command, request, describeMove);
  const first = await request;
  const json = wantsJson(command);
  if (!json) printLines([`move ${first.id}`, headline(first)]);
  const last = await watchMove(api(), first.id, json ? { show() {} } : {});
  await answer(command, last, nextSteps);
  if (last.state === "failed") process.exitCode = 1;
}

export function addMoveCommands(move: Command): void {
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
      const body = { keyspace, ...options };
      if (!options.dryRun) return follow(move, api().post("/moves", body), watch);
      const result = await api().post<DryRun>("/moves", body);
      await answer(move, result, describeDryRun);
      if (result.findings.length > 0) process.exitCode = 1;
    });

  withBrakeOptions(move.command("set <id>").description("change the brakes of a move, also while it runs"))
    .addHelpText(
      "after",
      "\nExample:\n  reshard move set <id> --max-bytes-per-second 20MB --max-replica-lag off",
    )
    .action((id, brakes) => answer(move, api().patch<MoveView>(path`/moves/${id}`, brakes), describeBrakes));

  paged(move.command("list").description("list moves, newest first"))
    .option("--keyspace <name>", "only this keyspace's")
    .option("--state <state>", "only those in this state")
    .action((options) => answer(move, api().get<MoveView[]>("/moves", options), describeMoves));

  move
    .command("show <id>")
    .description("show one move")
    .action((id) => follow(move, api().get(path`/moves/${id}`), false));

  move
    .command("watch <id>")
    .description("follow a move until it ends or waits for you")
    .action((id) => follow(move, api().get(path`/moves/${id}`), true));

  paged(move.command("events <id>").description("list what happened in a move")).action((id, options) =>
    answer(move, api().get<MoveEvent[]>(path`/moves/${id}/events`, options), describeEvents),
  );

  paged(move.command("ledger <id>").description("list what a move has put on the nodes")).action(
    (id, options) =>
      answer(move, api().get<LedgerEntry[]>(path`/moves/${id}/ledger`, options), describeLedger),
  );

  for (const [verb, description] of Object.entries(verbs)) {
    move
      .command(`${verb} <id>`)
      .description(description)
      .addOption(watchOption())
      .action((id, { watch }) => follow(move, api().post(path`/moves/${id}/${verb}`), watch));
  }
}

import type { PlanVerb, PlanView, ReservationView } from "@reshard/contract";
import type { Command } from "commander";
import { answer, answerPage, paged, wantsJson } from "../answer.ts";
import { api, client } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { describePlan, describePlans, planStatus } from "../describe/plan.ts";
import { exitOnFindings } from "../failure.ts";
import { shardList, wholeNumber } from "../options.ts";
import { printLines, tableOf } from "../print.ts";
import { watchedPlan } from "../watch/plan.ts";
import { watch } from "../watch/watch.ts";
import { moveList, withMoveOptions, withPlacingOptions, withRunningOptions } from "./move-options.ts";

const verbs: Record<PlanVerb, string> = {
  start: "run a proposed plan, unless the map has changed",
  pause: "start no more moves, and pause those under way",
  resume: "go on with a paused or failed plan",
  cutover: "let the moves that are ready switch",
  cancel: "give up the moves that have not switched",
  rollback: "give up the moves that have not switched, and switch the others back",
  cleanup: "drop the old copies, now and as later moves switch",
};

const consequences: Record<string, string> = {
  cancel: "This gives up the moves that have not switched, and deletes what they have copied.",
  rollback:
    "This gives up the moves that have not switched, switches the others back, and deletes the new copies.",
  cleanup: "This deletes the old copies, now and as later moves switch. After that there is no rollback.",
};

const WATCH = "follow the plan until it ends or waits for you";

const describeReservations = tableOf<ReservationView>({
  NODE: "node",
  KIND: "kind",
  KEYSPACE: "keyspace",
  KEY: "key",
  SINCE: "createdAt",
});

async function follow(
  command: Command,
  request: PlanView | Promise<PlanView>,
  watching: boolean,
): Promise<void> {
  const plan = await request;
  await (watching
    ? watch(command, watchedPlan(client(), plan.id), plan)
    : answer(command, plan, describePlan));
}

function addGoals(plan: Command): void {
  const goal = (name: string, description: string, withOwn: (command: Command) => Command) =>
    withRunningOptions(withOwn(plan.command(`${name} <keyspace>`).description(description)))
      .option("--start", "start it at once, without a review")
      .option("--watch", `start it, and ${WATCH}`)
      .action(async (keyspace, { start, watch, move: moves, ...options }) => {
        const proposed = await api("POST /plans", { body: { keyspace, goal: name, moves, ...options } });
        if (!start && !watch) {
          exitOnFindings(proposed.findings.length > 0);
          return answer(plan, proposed, describePlan);
        }
        const started = await api("POST /plans/:id/start", { id: proposed.id });
        if (watch && !wantsJson(plan)) printLines(describePlan(started));
        return follow(plan, started, watch);
      });

  goal("rebalance", "propose moves that even out the nodes", withPlacingOptions);
  goal("drain", "propose moves that empty a node", (command) =>
    withPlacingOptions(command.requiredOption("--node <name>", "the node to empty")),
  );
  goal("isolate", "propose to put a tenant on a node of its own", (command) =>
    withPlacingOptions(
      command
        .requiredOption("--key <key>", "the tenant's shard key")
        .option("--node <name>", "the node to dedicate (default: an empty one)"),
    ),
  );
  goal("split", "propose to split a range, or to double the number of shards", (command) =>
    command
      .option("--shard <number>", "the range to split (default: double a hash rule's shards)", wholeNumber)
      .option("--at <key>", "the first key of the upper part (default: the median)")
      .option("--to <node>", "move the upper part there"),
  );
  goal("merge", "propose to merge two shards, or to halve their number", (command) =>
    command
      .option("--shards <pair>", "the two, such as 2,5 (default: halve a hash rule's shards)", shardList)
      .option("--to <node>", "where they meet (default: where the bigger is)"),
  );
  goal("moves", "propose your own moves, to run as one", (command) =>
    command.requiredOption("--move <shards:node>", "such as 0-3,7:pg2; give it once for each move", moveList),
  );
}

export function addPlanCommands(program: Command): void {
  const plan = program.command("plan").description("moves toward a goal, run as one");
  addGoals(plan);

  for (const [verb, description] of Object.entries(verbs) as [PlanVerb, string][]) {
    const command = plan
      .command(`${verb} <id>`)
      .description(description)
      .option("--watch", WATCH)
      .action((id, { watch }) => follow(plan, api(`POST /plans/:id/${verb}`, { id }), watch));
    const consequence = consequences[verb];
    if (!consequence) continue;
    asksFirst(command, async (id) => {
      const shown = await api("GET /plans/:id", { id });
      return [`${shown.goal} of ${shown.keyspace}, ${planStatus(shown)}`, consequence];
    });
  }

  withMoveOptions(plan.command("set <id>").description("change the options of a plan's moves")).action(
    (id, options) => follow(plan, api("PATCH /plans/:id", { id, body: options }), false),
  );

  paged(plan.command("list").description("list plans, newest first"))
    .option("--keyspace <name>", "only this keyspace's")
    .option("--state <state>", "only those in this state")
    .action((options) => answerPage(plan, client().page("GET /plans", { query: options }), describePlans));

  for (const [verb, description] of [
    ["show", "show one plan"],
    ["watch", WATCH],
  ] as const) {
    plan
      .command(`${verb} <id>`)
      .description(description)
      .action((id) => follow(plan, api("GET /plans/:id", { id }), verb === "watch"));
  }

  paged(plan.command("reservations").description("list the dedicated and drained nodes")).action((options) =>
    answerPage(plan, client().page("GET /reservations", { query: options }), describeReservations),
  );

  plan
    .command("release <node>")
    .description("let rebalances use a dedicated or drained node again")
    .action((node) => answer(plan, api("DELETE /reservations/:name", { name: node }), describeReservations));
}

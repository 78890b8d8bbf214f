import type { BalancerView } from "@reshard/contract";
import { describeWindow } from "@reshard/shardmap";
import type { Command } from "commander";
import { answer } from "../answer.ts";
import { api, client } from "../client.ts";
import { wholeNumber } from "../options.ts";
import { tableOf } from "../print.ts";
import { share, withPlacingOptions, withRunningOptions } from "./move-options.ts";

const describeBalancers = tableOf<BalancerView>({
  KEYSPACE: "keyspace",
  MODE: "mode",
  BY: "by",
  WINDOW: ({ window }) => window && describeWindow(window),
  LOOKED: "lookedAt",
  FOUND: "note",
});

export function addBalancerCommands(program: Command): void {
  const balancer = program
    .command("balancer")
    .description("watch a keyspace's skew, and propose or run plans");

  const set = balancer
    .command("set <keyspace>")
    .description(
      "turn a balancer on, or replace all its settings. Its moves retain old copies for 1h by default",
    )
    .option("--mode <mode>", "propose (the default), or run")
    .option("--threshold <share>", "act when a node has this much more than its share (default 25%)", share)
    .option("--patience <checks>", "and has had for this many checks in a row (default 3)", wholeNumber)
    .option("--interval <duration>", "the time between checks (default 5m)")
    .option("--cooldown <duration>", "the time to wait after a plan (default 1h)")
    .option("--split-above <size>", "split a range that is bigger");
  withRunningOptions(withPlacingOptions(set)).action((name, body) =>
    answer(balancer, api("PUT /keyspaces/:name/balancer", { name, body }), describeBalancers),
  );

  balancer
    .command("show <keyspace>")
    .description("show what a balancer last found")
    .action((name) => answer(balancer, api("GET /keyspaces/:name/balancer", { name }), describeBalancers));

  balancer
    .command("list")
    .description("list the balancers")
    .action(() => answer(balancer, client().all("GET /balancers"), describeBalancers));

  balancer
    .command("off <keyspace>")
    .description("turn a balancer off")
    .action((name) =>
      answer(balancer, api("DELETE /keyspaces/:name/balancer", { name }), () => [
        `${name} has no balancer now.`,
      ]),
    );
}

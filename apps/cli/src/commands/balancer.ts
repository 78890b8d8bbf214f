import type { BalancerView } from "@reshard/contract";
import { describeWindow } from "@reshard/shardmap";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { table } from "../print.ts";
import { answer } from "./answer.ts";
import { wholeNumber } from "./parse.ts";
import { share, withPlacingOptions, withRunningOptions } from "./plan-options.ts";

const describeBalancers = (balancers: BalancerView[]) =>
  table([
    ["KEYSPACE", "MODE", "BY", "WINDOW", "LOOKED", "FOUND"],
    ...balancers.map(({ keyspace, mode, by, window, lookedAt, note }) => [
      keyspace,
      mode,
      by,
      window && describeWindow(window),
      lookedAt,
      note,
    ]),
  ]);
const describe = (balancer: BalancerView) => describeBalancers([balancer]);

const routeOf = (keyspace: string) => path`/keyspaces/${keyspace}/balancer`;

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
    .option("--patience <looks>", "and has had for this many looks in a row (default 3)", wholeNumber)
    .option("--interval <duration>", "the time between looks (default 5m)")
    .option("--cooldown <duration>", "the rest after a plan (default 1h)")
    .option("--split-above <size>", "split a range that is bigger");
  withRunningOptions(withPlacingOptions(set)).action((keyspace, settings) =>
    answer(balancer, api().put<BalancerView>(routeOf(keyspace), settings), describe),
  );

  balancer
    .command("show <keyspace>")
    .description("show what a balancer last found")
    .action((keyspace) => answer(balancer, api().get<BalancerView>(routeOf(keyspace)), describe));

  balancer
    .command("list")
    .description("list the balancers")
    .action(() => answer(balancer, api().all<BalancerView>("/balancers"), describeBalancers));

  balancer
    .command("off <keyspace>")
    .description("turn a balancer off")
    .action((keyspace) =>
      answer(balancer, api().delete<BalancerView>(routeOf(keyspace)), () => [
        `${keyspace} has no balancer now.`,
      ]),
    );
}

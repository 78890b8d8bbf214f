import type { HomeAnswer } from "@reshard/contract";
import type { Command } from "commander";
import { clientFromEnvironment as api, path } from "../../client.ts";
import { warningLines } from "../../print.ts";
import { answer } from "../answer.ts";
import { list, wholeNumber } from "../parse.ts";

const describeHome = ({ home, pauseMs, warnings }: HomeAnswer) => [
  pauseMs === null ? `${home} is the home already` : `${home} is the home, after a pause of ${pauseMs} ms`,
  ...warningLines(warnings),
];

export function addHomeCommand(keyspace: Command): void {
  keyspace
    .command("home <name> <node>")
    .description("make a node the one on which reference tables are written")
    .option("--max-pause-ms <ms>", "the longest that their writers may wait (default 500)", wholeNumber)
    .option("--ignore-standbys <names>", "standbys not to wait for, or * for all", list)
    .action((name, node, options) =>
      answer(
        keyspace,
        api().post<HomeAnswer>(path`/keyspaces/${name}/home`, { node, ...options }),
        describeHome,
      ),
    );
}

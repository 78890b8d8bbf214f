import { describeRouting, ReshardError } from "@reshard/shardmap";
import { type Command, Option } from "commander";
import { answer, wantsJson } from "../answer.ts";
import { api } from "../client.ts";
import { describeSample } from "../describe/routing.ts";
import { EXIT, exitOnFindings } from "../failure.ts";
import { printFailure } from "../print.ts";

const readMap = async (file: string) => (await import("../files/map.ts")).readMapFile(file);

export function addMapCommands(program: Command): void {
  program
    .command("map")
    .description("work on a map in a file, with no orchestrator")
    .command("validate <file>")
    .description("check a map or a keyspace file for gaps, overlaps and unknown nodes; - for standard input")
    .action(async (file, _, command) => {
      const map = await readMap(file).catch((error) => {
        if (!error.findings) throw error;
        printFailure(error, wantsJson(command));
        process.exitCode = EXIT.findings;
      });
      if (!map) return;
      const { keyspace, routing, shards } = map;
      await answer(command, { valid: true, keyspace, shards: shards.length }, () => [
        `valid: ${shards.length} shards by ${describeRouting(routing)}`,
      ]);
    });

  program
    .command("route")
    .description("show how a sample of keys would spread, and what would move between two maps")
    .requiredOption("--keys <file>", "one key on each line; - for standard input")
    .addOption(new Option("--map <file>", "a map or a keyspace file").conflicts("keyspace"))
    .option("--keyspace <name>", "a registered keyspace's current map")
    .option("--to <file>", "another map, to compare with")
    .action(async ({ keys, map: file, keyspace, to }, command) => {
      if (!file && !keyspace)
        throw new ReshardError("invalid-request", "The map is missing", "Give --map or --keyspace.");
      const map = await (file ? readMap(file) : api("GET /keyspaces/:name/map", { name: keyspace }));
      const { routeSample } = await import("../files/key-sample.ts");
      const sample = await routeSample(keys, map, to && (await readMap(to)));
      await answer(command, sample, describeSample);
      exitOnFindings(sample.spread.unrouted.keys + (sample.other?.spread.unrouted.keys ?? 0) > 0);
    });
}

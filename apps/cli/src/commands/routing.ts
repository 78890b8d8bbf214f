import type { ChangeRequest } from "@reshard/shardmap";
import type { Command } from "commander";
import { answer } from "../answer.ts";
import { api, unchecked } from "../client.ts";
import { describeChange, describeRule } from "../describe/routing.ts";
import { EXIT } from "../failure.ts";
import { decimal, wholeNumber } from "../options.ts";

export function addRoutingCommands(program: Command): void {
  const routing = program
    .command("routing")
    .description("a keyspace's rule, and changes to it while it serves");
  routing
    .command("show <keyspace>")
    .description("show which keys each shard has; with --json, the rule as a keyspace file takes it")
    .action(async (name) => {
      const map = await api("GET /keyspaces/:name/map", { name });
      await answer(routing, map.routing, () => describeRule(map));
    });

  /** The change is the verb's options and, under their own names, its arguments. */
  const verb = (kind: ChangeRequest["kind"], description: string) =>
    routing
      .command(`${kind} <keyspace>`)
      .description(description)
      .option("--dry-run", "only show what the rule would be")
      .option("--generation <number>", "refuse unless the rule is still at this generation", wholeNumber)
      .action(async function () {
        const { dryRun = false, generation, ...options } = this.opts();
        const named = this.registeredArguments.map((argument, i) => [argument.name(), this.processedArgs[i]]);
        const { keyspace, ...fields } = Object.fromEntries(named);
        const body = { kind, ...fields, ...options };
        const result = await api("POST /keyspaces/:name/routing", {
          name: keyspace,
          query: { dryRun, generation },
          body: unchecked(body),
        });
        await answer(this, result, () => [
          ...describeChange(result),
          ...(dryRun ? ["Nothing was changed."] : []),
        ]);
        if (!result.map) process.exitCode = dryRun ? EXIT.findings : EXIT.refused;
      });

  verb("pin", "give a key a shard of its own, on the node that has it now").argument("<key>");
  verb("split", "split a range in two")
    .argument("<shard>", "the range's shard", wholeNumber)
    .option("--at <key>", "the first key of the upper part (default: the median of the rows)");
  verb("merge", "merge two shards on one node; a pinned shard merges back into its key's own").argument(
    "<shards...>",
    "two shards",
    (text: string, earlier: number[] = []) => [...earlier, wholeNumber(text)],
  );
  verb("double", "double the number of a hash or geo rule's shards");
  verb("halve", "halve the number of a hash or geo rule's shards");
  verb("add-keys", "list keys in a directory's shard")
    .argument("<keys...>")
    .requiredOption("--shard <number>", "their shard", wholeNumber);
  verb("add-shard", "add a shard for new keys to a directory")
    .argument("<keys...>")
    .requiredOption("--node <name>", "where the shard is")
    .option("--schema <name>", "its schema, if the layout lists names");
  verb("remove-keys", "take keys out of a directory").argument("<keys...>");
  verb("salt", "spread a hot key's new rows over sub-keys")
    .argument("<key>")
    .requiredOption("--count <number>", "how many sub-keys", wholeNumber);
  verb("unsalt", "end a key's salting, once its sub-keys have no rows").argument("<key>");
  verb("add-member", "add a member to a ring whose neighbours are on one node")
    .argument("<name>")
    .option("--weight <number>", "its share of the ring (default 1)", decimal);
}

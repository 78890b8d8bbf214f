import type { Command } from "commander";
import { YES } from "../confirm.ts";

export function addApplyCommand(program: Command): void {
  program
    .command("apply")
    .description("make the nodes and keyspaces as a file declares them; shows the diff, and asks")
    .requiredOption("-f, --file <file>", "the cluster as YAML or JSON; - for standard input")
    .option("--dry-run", "only show the diff")
    .option("--prune", "also remove what the file's lists lack")
    .option("--passwords", "send the nodes' passwords again, as after they were changed")
    .option(...YES)
    .action(async (options, command) => (await import("../apply/index.ts")).apply(command, options));
}

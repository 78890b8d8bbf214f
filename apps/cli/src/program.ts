import { Command, CommanderError } from "commander";
import manifest from "../package.json" with { type: "json" };
import { addExamples } from "./examples.ts";
import { EXIT, exitStatusOf, inTermsOf, printMisuse } from "./failure.ts";
import { printFailure } from "./print.ts";

type Part = [nouns: string, add: (program: Command) => Promise<void>];

/** Under the headings of the help. A run loads only the part that it names, so that it starts fast. */
const PARTS: Record<string, Part[]> = {
  "Run reshard:": [
    ["demo sandbox serve worker", async (to) => (await import("./commands/run.ts")).addRunCommands(to)],
  ],
  "Describe the cluster:": [
    ["apply", async (to) => (await import("./apply/index.ts")).addApplyCommand(to)],
    ["inspect", async (to) => (await import("./commands/inspect.ts")).addInspectCommand(to)],
    ["node", async (to) => (await import("./commands/node.ts")).addNodeCommands(to)],
    ["keyspace", async (to) => (await import("./commands/keyspace.ts")).addKeyspaceCommands(to)],
    ["map route", async (to) => (await import("./commands/map.ts")).addMapCommands(to)],
    ["routing", async (to) => (await import("./commands/routing.ts")).addRoutingCommands(to)],
    ["migrate migration", async (to) => (await import("./commands/migrate.ts")).addMigrateCommands(to)],
  ],
  "Move shards:": [
    ["move", async (to) => (await import("./commands/move.ts")).addMoveCommands(to)],
    ["plan", async (to) => (await import("./commands/plan.ts")).addPlanCommands(to)],
    ["balancer", async (to) => (await import("./commands/balancer.ts")).addBalancerCommands(to)],
    ["hold", async (to) => (await import("./commands/hold.ts")).addHoldCommands(to)],
    ["pgbouncer", async (to) => (await import("./commands/pgbouncer.ts")).addPgbouncerCommands(to)],
  ],
  "Keep watch:": [
    ["stats", async (to) => (await import("./commands/stats.ts")).addStatsCommands(to)],
    ["doctor", async (to) => (await import("./commands/orchestrator.ts")).addDoctorCommand(to)],
    ["audit", async (to) => (await import("./commands/orchestrator.ts")).addAuditCommand(to)],
    ["webhook", async (to) => (await import("./commands/webhook.ts")).addWebhookCommands(to)],
    ["api", async (to) => (await import("./commands/orchestrator.ts")).addApiCommands(to)],
  ],
};

const EXIT_STATUSES = `
Exit status:
  0 done   1 refused   2 wrong usage   3 not found   4 unreachable or not allowed
  5 what was watched failed   6 a check has findings   70 a fault of reshard`;

/** The command that `words` need; with none, all of it. */
export async function createProgram(words: string[] = []): Promise<Command> {
  const program = new Command("reshard")
    .description("Move logical shards between live PostgreSQL servers.")
    .version(manifest.version)
    .option("--json", "print the answer, or the error, as one line of JSON")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text) => printMisuse(text, words) })
    .exitOverride();

  const noun = words.find((word) => !word.startsWith("-")) ?? "";
  const parts = Object.entries(PARTS).flatMap(([heading, own]) =>
    own.map(([nouns, add]) => ({ heading, add, named: nouns.split(" ").includes(noun) })),
  );
  const named = parts.filter((part) => part.named);
  for (const { heading, add } of named.length > 0 ? named : parts) await add(program.commandsGroup(heading));
  program.commandsGroup("Help:").helpCommand(true);
  addExamples(program);
  return program.addHelpText("after", EXIT_STATUSES);
}

/** Runs a command line. If that fails, it says why and returns the exit status. */
export async function run(words: string[]): Promise<number | undefined> {
  const program = await createProgram(words);
  let named = program;
  program.hook("preAction", (_, command) => {
    named = command;
  });
  try {
    await program.parseAsync(words, { from: "user" });
  } catch (error) {
    // Commander has said what it had to say, which may be the help that was asked for.
    if (error instanceof CommanderError) return error.exitCode && EXIT.usage;
    printFailure(inTermsOf(named, error), program.opts().json);
    return exitStatusOf(error);
  }
}

#!/usr/bin/env node
import { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import { addAuditCommand } from "./commands/audit.ts";
import { addBalancerCommands } from "./commands/balancer.ts";
import { addDoctorCommand } from "./commands/doctor.ts";
import { addHoldCommands } from "./commands/hold.ts";
import { addInspectCommand } from "./commands/inspect.ts";
import { addKeyspaceCommands } from "./commands/keyspace.ts";
import { addMapCommands } from "./commands/map.ts";
import { addMigrateCommands } from "./commands/migrate.ts";
import { addMoveCommands } from "./commands/move.ts";
import { addNodeCommands } from "./commands/node.ts";
import { wholeNumber } from "./commands/parse.ts";
import { addPgbouncerCommands } from "./commands/pgbouncer.ts";
import { addPlanCommands } from "./commands/plan.ts";
import { addStatsCommands } from "./commands/stats.ts";
import { addWebhookCommands } from "./commands/webhook.ts";
import { printFailure } from "./print.ts";

const program = new Command("reshard")
  .description("Move logical shards between live PostgreSQL servers.")
  .version(manifest.version)
  .option("--json", "print the API's answer as JSON")
  .configureHelp({ showGlobalOptions: true });

// The services are imported only when asked for, so that the client verbs start fast.
program
  .command("serve")
  .description("run the orchestrator, with a worker inside it")
  .option("--port <number>", "the port to listen on; 0 picks a free one", wholeNumber, 7400)
  .option("--host <address>", "the address to listen on", "127.0.0.1")
  .option("--no-worker", "leave the moves to separate workers")
  .addHelpText(
    "after",
    "\nExamples:\n  reshard serve\n  reshard serve --host 0.0.0.0 --port 7400 --no-worker",
  )
  .action(async (options) => (await import("./services.ts")).serve(options));

program
  .command("worker")
  .description("run one more worker")
  .option("--port <number>", "serve /health and /metrics on this port; 0 picks a free one", wholeNumber)
  .option("--host <address>", "the address to serve them on", "127.0.0.1")
  .addHelpText("after", "\nExamples:\n  reshard worker\n  reshard worker --port 7401")
  .action(async (options) => (await import("./services.ts")).work(options));

program
  .command("demo")
  .description("move shards between local servers under load, and audit the result")
  .option("--keep", "leave everything running afterward", false)
  .action(async ({ keep }) => (await import("./demo/index.ts")).demo({ keep }));

addInspectCommand(program.command("inspect"));
addNodeCommands(program.command("node").description("the databases that hold shards"));
addKeyspaceCommands(program.command("keyspace").description("sets of shards and their maps"));
addMoveCommands(program.command("move").description("moves of shards from one node to another"));
addMapCommands(program);
addPlanCommands(program);
addStatsCommands(program);
addBalancerCommands(program);
addMigrateCommands(program);
addHoldCommands(program);
addPgbouncerCommands(program);
addWebhookCommands(program);
addAuditCommand(program.command("audit"));
addDoctorCommand(program.command("doctor"));

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error) => process.exit(error.code === "EPIPE" ? undefined : 1));

try {
  await program.parseAsync();
} catch (error) {
  printFailure(error, program.opts().json);
  process.exitCode = 1;
}

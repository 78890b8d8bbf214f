import type { Command } from "commander";
import { wholeNumber } from "../options.ts";

export function addRunCommands(program: Command): void {
  program
    .command("demo")
    .description("move shards between local servers under load, and audit the result")
    .option("--keep", "leave everything running afterward", false)
    .action(async ({ keep }) => (await import("../demo/index.ts")).demo({ keep }));

  program
    .command("sandbox")
    .description("open a shell with empty databases and an orchestrator, to try things in")
    .action(async () => (await import("../demo/sandbox.ts")).sandbox());

  program
    .command("serve")
    .description("run the orchestrator, with a worker inside it")
    .option("--port <number>", "the port to listen on; 0 picks a free one", wholeNumber, 7400)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--no-worker", "leave the moves to separate workers")
    .action(async (options) => (await import("../services.ts")).serve(options));

  program
    .command("worker")
    .description("run one more worker")
    .option("--port <number>", "serve /health and /metrics on this port; 0 picks a free one", wholeNumber)
    .option("--host <address>", "the address to serve them on", "127.0.0.1")
    .action(async (options) => (await import("../services.ts")).work(options));
}

import type { AuditEntry } from "@reshard/orchestrator";
import type { Command } from "commander";
import { clientFromEnvironment as api } from "../client.ts";
import { table } from "../print.ts";
import { answer } from "./answer.ts";
import { wholeNumber } from "./parse.ts";

const examples = `
Examples:
  reshard audit
  reshard audit --path /keyspaces/app --user ana
  reshard audit --refused --json`;

const describe = (entries: AuditEntry[]) =>
  table([
    ["AT", "USER", "TOKEN", "ADDRESS", "REQUEST", "ANSWER"],
    ...entries.map(({ at, user, access, address, method, path, status, code, location }) => [
      at,
      user,
      access,
      address,
      `${method} ${path}`,
      `${status ?? "none"} ${code ?? location ?? ""}`,
    ]),
  ]);

export function addAuditCommand(audit: Command): void {
  audit
    .description("list who asked for which change, newest first; --json adds what they sent")
    .option("--user <name>", "only this user's requests")
    .option("--path <path>", "only requests about this resource, such as /moves/<id>")
    .option("--refused", "only requests that were answered with an error")
    .option("--limit <count>", "show at most this many (default 100)", wholeNumber)
    .option("--offset <count>", "skip this many", wholeNumber)
    .addHelpText("after", examples)
    .action((filter) => answer(audit, api().get<AuditEntry[]>("/audit", filter), describe));
}

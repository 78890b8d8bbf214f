import type { AuditEntry } from "@reshard/contract";
import type { Command } from "commander";
import { table } from "../print.ts";
import { answerPage, paged } from "./answer.ts";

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

export function addAuditCommand(program: Command): void {
  const audit = program.command("audit");
  paged(audit)
    .description("list who asked for which change, newest first; --json adds what they sent")
    .option("--user <name>", "only this user's requests")
    .option("--path <path>", "only requests about this resource, such as /moves/<id>")
    .option("--refused", "only requests that were answered with an error")
    .action((filter) => answerPage(audit, "/audit", filter, describe));
}

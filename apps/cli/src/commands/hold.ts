import { basename } from "node:path";
import type { HoldView } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap/error";
import { type Command, Option } from "commander";
import { answer, wantsJson } from "../answer.ts";
import { api, client } from "../client.ts";
import { keepHold } from "../hold/keep.ts";
import { runHeld } from "../hold/run.ts";
import { decimal } from "../options.ts";
import { printable, tableOf } from "../print.ts";

interface HoldOptions {
  keyspace?: string;
  reason?: string;
  ttl: number;
}

const describeHolds = tableOf<HoldView>({
  ID: "id",
  KEYSPACE: ({ keyspace }) => keyspace ?? "(all)",
  SINCE: "grantedAt",
  LAPSES: "expiresAt",
  REASON: "reason",
});

const withHoldOptions = (command: Command, ttl: number) =>
  command
    .option("--keyspace <name>", "hold only this keyspace's cutovers")
    .option("--reason <text>", "what a held move says it waits for")
    .option("--ttl <seconds>", "how long the hold outlives its last renewal", decimal, ttl);

const take = ({ keyspace, reason, ttl }: HoldOptions, usualReason: string) =>
  api("POST /holds", { body: { keyspace, reason: reason ?? usualReason, ttlMs: Math.round(ttl * 1000) } });

export function addHoldCommands(program: Command): void {
  const hold = program
    .command("hold")
    .description("keep cutovers off, such as while a migration runs")
    .usage("[options] -- <command...>")
    .hook("preSubcommand", (_hold, verb) => {
      // Commander finds a verb also after "--", where the user means a program.
      const dashes = process.argv.indexOf("--");
      if (dashes < 0 || process.argv.indexOf(verb.name()) !== dashes + 1) return;
      throw new ReshardError(
        "invalid-request",
        `"${verb.name()}" is also a verb of reshard hold`,
        `To run a program of that name, write: reshard hold run -- ${verb.name()}`,
      );
    });

  withHoldOptions(hold.command("run <command...>", { isDefault: true }), 30)
    .description("hold cutovers off while a command runs (the default)")
    .addOption(
      new Option("--on-lost <action>", "whether the command gets SIGTERM if the hold is lost")
        .choices(["stop", "continue"])
        .default("stop"),
    )
    .action(async (command: string[], options) => {
      if (!command[0]) throw new ReshardError("invalid-request", "The command is empty", "Give it after --.");
      // Only the program's name, as its arguments may hold a password.
      const taken = await take(options, `running ${printable(basename(command[0])).slice(0, 100)}`);
      await runHeld(await keepHold(taken), command, { onLost: options.onLost, json: wantsJson(hold) });
    });

  withHoldOptions(hold.command("take"), 3600)
    .description("take a hold that stays until it is released or lapses")
    .action((options) => answer(hold, take(options, "taken by an operator"), describeHolds));

  hold
    .command("list")
    .description("list the holds")
    .action(() => answer(hold, client().all("GET /holds"), describeHolds));

  hold
    .command("renew <id>")
    .description("start a hold's time again")
    .action((id) => answer(hold, api("PUT /holds/:id", { id }), describeHolds));

  hold
    .command("release <id>")
    .description("let cutovers run again")
    .action((id) => answer(hold, api("DELETE /holds/:id", { id }), () => [`released hold ${id}`]));
}

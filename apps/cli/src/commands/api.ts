import type { Command } from "commander";
import { clientFromEnvironment as api } from "../client.ts";
import { clientSettings } from "../client-settings.ts";
import { answer } from "./answer.ts";

export function addApiCommands(program: Command): void {
  const noun = program.command("api").description("the orchestrator itself");

  noun
    .command("status")
    .description("say whether the orchestrator is ready, and what your token allows")
    .action(async () => {
      const [{ access }] = await Promise.all([
        api().get<{ access: string }>("/whoami"),
        api().get("/health/ready"),
      ]);
      await answer(noun, { url: clientSettings().url, ready: true, access }, ({ url }) => [
        `${url} is ready, and your token may ${access === "write" ? "read and change" : "only read"}`,
      ]);
    });

  noun
    .command("metrics")
    .description("print the orchestrator's metrics, as Prometheus reads them")
    .action(async () => answer(noun, (await api().text("/metrics")).trimEnd().split("\n"), (lines) => lines));

  noun
    .command("spec")
    .description("print the API's OpenAPI document")
    .action(() =>
      answer(noun, api().get("/openapi.json"), (spec) => JSON.stringify(spec, null, 2).split("\n")),
    );
}

import { existsSync } from "node:fs";
import { ReshardError } from "@reshard/shardmap/error";
import { type Command, Option } from "commander";
import { answer } from "../answer.ts";
import { api } from "../client.ts";
import { describeInspection } from "../describe/inspection.ts";
import { exitOnFindings } from "../failure.ts";
import { list, readUrl, wholeNumber, withUrlOptions } from "../options.ts";

export function addInspectCommand(program: Command): void {
  const command = program.command("inspect");
  withUrlOptions(command)
    .description("draft a rows layout for a live database, and report what sharding would break")
    .requiredOption("--key <columns>", "the tenant column, or several for a compound key", list)
    .addOption(
      new Option("--node <name>", "the node to read, if there are several").conflicts([
        "url",
        "urlEnv",
        "urlStdin",
      ]),
    )
    .option("--schemas <names>", "read only these schemas", list)
    .option("--shards <count>", "the number of shards (default 1024)", wholeNumber)
    .option("--hash <name>", "hashtext (the default), murmur3 or fnv1a")
    .option("--name <name>", "the keyspace's name in the draft (default app)")
    .option("--out <file>", "write the draft there: YAML for .yaml and .yml, else JSON")
    .option("--force", "replace that file if it exists")
    .action(async ({ key, schemas, shards, hash, name, node, out, force, ...source }) => {
      if (out && !force && existsSync(out)) {
        throw new ReshardError("file-exists", `${out} exists already`);
      }
      const request = { key, schemas, shards, hash, name };
      const url = await readUrl(source);
      const inspection =
        url === undefined
          ? await api("POST /nodes/:name/inspect", { name: node ?? (await onlyNode()), body: request })
          : await (await import("../inspect-directly.ts")).inspectDirectly(url, request);
      if (out) await (await import("../files/keyspace.ts")).writeKeyspaceFile(out, inspection.draft);
      const next = out
        ? `next: reshard keyspace create -f ${out} --dry-run`
        : "Add --out <file> to keep the draft.";
      await answer(command, inspection, () => [...describeInspection(inspection), "", next]);
      exitOnFindings(inspection.findings.length > 0);
    });
}

async function onlyNode(): Promise<string> {
  const [node, another] = await api("GET /nodes");
  if (node && !another) return node.name;
  throw new ReshardError(
    "invalid-request",
    node ? "There are several nodes" : "No node is registered",
    "Name a node with --node, or give a database's URL with --url-env or --url-stdin.",
  );
}

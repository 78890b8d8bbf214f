import { hostname } from "node:os";
import { resolve } from "node:path";
import type { SidecarView } from "@reshard/contract";
import { layoutSchema, ReshardError } from "@reshard/shardmap";
import { type Command, InvalidArgumentError } from "commander";
import { answer } from "../answer.ts";
import { client, clientSettings } from "../client.ts";
import { howToGiveUrl, readUrl, wholeNumber, withUrlOptions } from "../options.ts";
import { tableOf } from "../print.ts";

const describeSidecars = tableOf<SidecarView>({
  NAME: "name",
  KEYSPACE: "keyspace",
  STATE: "state",
  AWAITED: ({ awaited }) => (awaited ? "yes" : "no"),
  MAP: "version",
  SEEN: "seenAt",
  PROBLEM: "problem",
});

function aliasPattern(pattern: string): string {
  if (layoutSchema.safeParse({ kind: "schemas", pattern }).success) return pattern;
  throw new InvalidArgumentError("Expected one %d or %0Nd, such as shard_%04d.");
}

/** PgBouncer does not start with a line that it cannot read, so only what it is known to take gets in. */
const OPTION =
  /^(?:(?:pool_size|min_pool_size|reserve_pool|max_db_connections)=\d{1,6}|pool_mode=(?:transaction|statement)|(?:user|auth_user|client_encoding|datestyle|timezone|application_name)=\P{Cc}{1,63})$/u;

/** The message does not repeat the text, which could be a password. */
function aliasOption(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (OPTION.test(text)) return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
  throw new ReshardError(
    "invalid-request",
    "--option has a key or a value that an alias cannot take",
    "It takes a number for pool_size, min_pool_size, reserve_pool or max_db_connections; transaction or statement for pool_mode; and a line of text for user, auth_user, client_encoding, datestyle, timezone or application_name.",
  );
}

export function addPgbouncerCommands(program: Command): void {
  const pgbouncer = program
    .command("pgbouncer")
    .description("keep a PgBouncer pointed at the shards' owners, and hold its clients across cutovers");

  withUrlOptions(pgbouncer.command("run", { isDefault: true }))
    .description("run beside the PgBouncer whose admin console is at the URL (the default)")
    .requiredOption("--keyspace <name>", "the keyspace whose shards get aliases")
    .requiredOption("--file <path>", "where to write the aliases; pgbouncer.ini must %include it")
    .option("--alias <pattern>", "the aliases' names (default: <keyspace>_%d)", aliasPattern)
    .option("--option <key=value>", "one more setting for each alias, such as pool_size=5", aliasOption)
    .option("--name <text>", "what to call this sidecar", hostname())
    .option("--grace <seconds>", "how long cutovers wait for it if it dies", wholeNumber, 15)
    .action(async ({ keyspace, file, alias, option = {}, name, grace, ...rest }) => {
      const url = (await readUrl(rest)) ?? "";
      if (!/^postgres(ql)?:$/.test(URL.parse(url)?.protocol ?? ""))
        throw new ReshardError(
          "invalid-request",
          "Expected the postgres:// URL of PgBouncer's console",
          howToGiveUrl,
        );
      const pattern = alias ?? `${keyspace}_%d`;
      const { runSidecar } = await import("@reshard/pgbouncer");
      await runSidecar(clientSettings(), url, resolve(file), {
        keyspace,
        name,
        pattern,
        options: option,
        graceMs: grace * 1000,
      });
    });

  pgbouncer
    .command("list")
    .description("list the sidecars")
    .action(() => answer(pgbouncer, client().all("GET /sidecars"), describeSidecars));

  pgbouncer
    .command("guard", { hidden: true })
    .action(async () => (await import("@reshard/pgbouncer")).runGuard());
}

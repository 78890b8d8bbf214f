import { type Finding, finding, refuse } from "@reshard/shardmap";
import type { Alias, Naming } from "./aliases.ts";

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const strength = (mode?: string | null) =>
  Math.max(SSL_MODES.indexOf(mode ?? ""), SSL_MODES.indexOf("prefer"));

/** Refuses settings of PgBouncer under which the aliases would not do what they promise. */
export function checkSettings(settings: Map<string, string>, aliases: Alias[], { options }: Naming): void {
  const findings: Finding[] = [];
  const unfit = (object: string, why: string, hint: string) =>
    findings.push(
      finding(
        "pgbouncer-unfit",
        object,
        `PgBouncer's ${object} is ${options[object] ?? settings.get(object)}, so ${why}`,
        hint,
      ),
    );

  if ((options.pool_mode ?? settings.get("pool_mode")) === "session") {
    unfit(
      "pool_mode",
      "a pause would wait for every client to disconnect",
      "Set it to transaction, or for these aliases alone give --option pool_mode=transaction.",
    );
  }
  if (
    aliases.some(({ schema }) => schema !== null) &&
    /^(1|on|true|yes)$/.test(settings.get("server_reset_query_always") ?? "") &&
    /\b(discard\s+all|reset\s+all|search_path)\b/i.test(settings.get("server_reset_query") ?? "")
  ) {
    unfit("server_reset_query_always", "connections would lose their shard's search_path", "Set it to 0.");
  }
  const strict = aliases.find(
    ({ sslmode }) => strength(sslmode) > strength(settings.get("server_tls_sslmode")),
  );
  if (strict) {
    unfit(
      "server_tls_sslmode",
      `it would reach ${strict.host} less safely than that node's address asks`,
      `Set it to ${strict.sslmode}.`,
    );
  }
  refuse(findings);
}

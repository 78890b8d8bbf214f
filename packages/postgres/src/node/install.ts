import { readFile } from "node:fs/promises";
import { ReshardError } from "@reshard/shardmap";
import { one, type Queryable, transaction } from "../sql.ts";

const FORMAT = 1;
const SCRIPTS = [
  "tables",
  "fence",
  "attempts",
  "handover",
  "hashes",
  "rows",
  "identities",
  "home",
  "owns",
  "scatter",
  "privileges",
];

export async function isInstalled(client: Queryable): Promise<boolean> {
  // A query, unlike to_regclass, sees what another session committed while this one waited for a lock.
  const { found } = await one<{ found: boolean }>(
    client,
    `select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                    where n.nspname = 'reshard' and c.relname = 'format') as found`,
  );
  return found;
}

/** Installs the `reshard` schema if need be, and runs `work` in the same transaction, one caller at a time. */
export function withInstalled<T>(
  client: Queryable,
  work: () => Promise<T>,
  end: "commit" | "rollback" = "commit",
): Promise<T> {
  const begin = "begin; select pg_advisory_xact_lock(hashtextextended('reshard install', 0))";
  return transaction(
    client,
    async () => {
      await ((await isInstalled(client)) ? checkFormat(client) : runScripts(client));
      return work();
    },
    { begin, end },
  );
}

export function installNode(client: Queryable): Promise<void> {
  return withInstalled(client, async () => {});
}

async function runScripts(client: Queryable): Promise<void> {
  const scripts = SCRIPTS.map((name) => readFile(new URL(`${name}.sql`, import.meta.url), "utf8"));
  await client.query((await Promise.all(scripts)).join("\n"));
}

async function checkFormat(client: Queryable): Promise<void> {
  const { version } = await one<{ version: number }>(client, "select version from reshard.format");
  if (version === FORMAT) return;
  throw new ReshardError(
    "node-format-unknown",
    `The node's reshard schema has format ${version}, and this release knows format ${FORMAT}.`,
    "Run the release of reshard that last worked on this node, or a later one.",
  );
}

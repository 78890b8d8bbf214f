import { ReshardError, type ShardMap, schemaOf, traitsOf } from "@reshard/shardmap";

/** A shard as a database of PgBouncer. */
export interface Alias {
  name: string;
  shard: number;
  host: string;
  port: number;
  database: string;
  sslmode: string | null;
  schema: string | null;
}

export interface Naming {
  /** With one %d or %0Nd. */
  pattern: string;
  /** More keys for each alias's line. */
  options: Record<string, string>;
}

/**
 * PAUSE closes a server connection that is logging in, PgBouncer counts that as a failed login, and then it turns
 * clients away for `server_login_retry`. So an alias is first kept from opening more. From 1.24 a pool_size of 0 is no limit.
 */
const NO_NEW_CONNECTIONS = " pool_size=0 max_db_connections=1";

const value = (text: string | number) => `'${String(text).replaceAll("'", "''")}'`;

/** The file cannot hold a line break, so all but plain characters are written as escapes. */
function identifier(name: string): string {
  const escaped = (char: string) => `\\+${char.codePointAt(0)?.toString(16).padStart(6, "0")}`;
  return /^\w+$/.test(name) ? `"${name}"` : `U&"${name.replace(/\W/gu, escaped)}"`;
}

function destination({ name, address }: ShardMap["nodes"][number]) {
  const url = new URL(address);
  const host = url.searchParams.get("host") || decodeURIComponent(url.hostname).replace(/^\[(.*)]$/, "$1");
  const database = decodeURIComponent(url.pathname.slice(1));
  if (/\p{Cc}/u.test(host + database)) {
    throw new ReshardError(
      "unusable-address",
      `The address of node ${name} has a control character, which PgBouncer's file cannot hold`,
    );
  }
  return { host, port: Number(url.port || 5432), database, sslmode: url.searchParams.get("sslmode") };
}

export function aliasesOf({ layout, shards, nodes }: ShardMap, { pattern }: Naming): Alias[] {
  const owners = new Set(shards.map(({ node }) => node));
  const destinations = new Map(
    nodes.filter(({ name }) => owners.has(name)).map((node) => [node.name, destination(node)]),
  );
  return shards.map(({ id, node }) => {
    const name = schemaOf({ kind: "schemas", pattern }, id);
    // The console takes 63 bytes, quotes included.
    if (!/^\w[\w.-]{0,60}$/.test(name)) {
      throw new ReshardError("invalid-alias", `"${name}" cannot name a database in PgBouncer`);
    }
    const place = destinations.get(node);
    if (!place) throw new Error(`The map has no address for node ${node}`);
    return { name, shard: id, ...place, schema: traitsOf(layout).schemaOf(id) };
  });
}

export const heading = (keyspace: string): string =>
  `; reshard pgbouncer keeps this file for keyspace ${keyspace}, and undoes any edit.`;

export function render(
  keyspace: string,
  aliases: Alias[],
  { options }: Naming,
  draining: Set<number>,
): string {
  const lines = aliases.map(({ name, shard, host, port, database, schema }) => {
    const path = schema === null ? {} : { connect_query: `SET search_path = ${identifier(schema)}, public` };
    const pairs = Object.entries({ host, port, dbname: database, ...path, ...options });
    const settings = pairs.map(([key, text]) => `${key}=${value(text)}`).join(" ");
    return `${name} = ${settings}${draining.has(shard) ? NO_NEW_CONNECTIONS : ""}`;
  });
  return [heading(keyspace), "[databases]", ...lines, ""].join("\n");
}

/** Keeps the length, so that on a full disk the file can be overwritten in place. */
export const withoutDrainLimits = (text: string): string =>
  text.replaceAll(`${NO_NEW_CONNECTIONS}\n`, `${" ".repeat(NO_NEW_CONNECTIONS.length)}\n`);

export const namesIn = (text: string): string[] => text.match(/^\w[\w.-]*(?= = )/gm) ?? [];

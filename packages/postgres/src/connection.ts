import { ReshardError } from "@reshard/shardmap";
import pg from "pg";
import { disconnect, queryWithin } from "./driver/client.ts";
import { configOf } from "./driver/config.ts";
import { isLoginRefused, messageOf } from "./errors.ts";
import { literal } from "./sql.ts";
import { TlsError } from "./url.ts";

export interface NodeAddress {
  name: string;
  url: string;
}

const CONNECT_TIMEOUT_MS = 5000;
const CONTROL_WORK_TIMEOUT_MS = 120_000;

/** Values must read and print alike on every node, and no role's or database's defaults may get in the way. */
const SESSION_SETTINGS = {
  client_encoding: "UTF8",
  search_path: "pg_catalog, pg_temp",
  row_security: "off",
  synchronous_commit: "on",
  TimeZone: "UTC",
  DateStyle: "ISO, MDY",
  IntervalStyle: "postgres",
  extra_float_digits: "3",
  bytea_output: "hex",
  lc_monetary: "C",
  xmloption: "content",
  array_nulls: "on",
  standard_conforming_strings: "on",
  quote_all_identifiers: "off",
  check_function_bodies: "off",
  client_min_messages: "notice",
  client_connection_check_interval: "0",
  default_transaction_isolation: "read committed",
  default_transaction_read_only: "off",
  statement_timeout: "0",
  lock_timeout: "0",
  idle_in_transaction_session_timeout: "0",
  idle_session_timeout: "0",
  jit: "off",
  // reshard's event triggers ignore DDL in sessions that have this setting.
  "reshard.internal": "on",
};

export const SESSION_SETUP = `select ${Object.entries(SESSION_SETTINGS)
  .map(([name, value]) => `pg_catalog.set_config(${literal(name)}, ${literal(value)}, false)`)
  .join(", ")},
  case when pg_catalog.current_setting('transaction_timeout', true) is not null
    then pg_catalog.set_config('transaction_timeout', '0', false) end`;

/** Lets a session through the fence, and keeps the application's triggers and foreign keys from firing. */
export const BECOME_MOVER = "set session_replication_role = replica; set reshard.mover = on";

export function clientConfig(node: NodeAddress, applicationName: string): pg.ClientConfig {
  try {
    return {
      ...configOf(node.url),
      application_name: applicationName,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    };
  } catch (error) {
    throw connectionError(node, error);
  }
}

export interface ConnectOptions {
  applicationName?: string;
  replication?: boolean;
  /** Sends each statement without waiting for the answer to the one before. */
  pipeline?: boolean;
  /** More statements to start the session with. */
  setup?: string;
  /** Cuts the connection, so that whatever waits on it fails at once. */
  signal: AbortSignal;
}

export async function connect(node: NodeAddress, options: ConnectOptions): Promise<pg.Client> {
  const { applicationName = "reshard", replication, pipeline, setup = "", signal } = options;
  signal.throwIfAborted();
  const client = new pg.Client({
    ...clientConfig(node, applicationName),
    pipeline,
    ...(replication && { replication: "database" }),
  });
  // A lost connection also fails the statement in flight or the next one, which is where it is handled.
  client.on("error", () => {});
  const cut = () => disconnect(client);
  signal.addEventListener("abort", cut);
  client.once("end", () => signal.removeEventListener("abort", cut));
  try {
    await client.connect();
    await queryWithin(client, `${SESSION_SETUP}; ${setup}`, CONNECT_TIMEOUT_MS);
    return client;
  } catch (error) {
    cut();
    signal.throwIfAborted();
    throw connectionError(node, error);
  }
}

function connectionError(node: NodeAddress, cause: unknown): ReshardError {
  const message = `Cannot connect to node ${node.name}: ${messageOf(cause)}`;
  if (cause instanceof TlsError) {
    const hint = "Check sslmode and the certificates that the node's URL names, as docs/tls.md describes.";
    return new ReshardError("node-login-refused", message, hint, { cause });
  }
  const code = isLoginRefused(cause) ? "node-login-refused" : "node-unreachable";
  return new ReshardError(code, message, undefined, { cause });
}

/** Runs a short piece of work on a connection of its own. */
export async function withClient<T>(
  node: NodeAddress,
  use: (client: pg.Client) => Promise<T>,
  options: Partial<ConnectOptions> = {},
): Promise<T> {
  const client = await connect(node, { signal: AbortSignal.timeout(CONTROL_WORK_TIMEOUT_MS), ...options });
  try {
    return await use(client);
  } finally {
    disconnect(client);
  }
}

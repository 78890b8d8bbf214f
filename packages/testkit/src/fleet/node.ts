import {
  createDatabase,
  type Database,
  type DatabaseOptions,
  type Server,
  urlOf,
} from "../servers/database.ts";
import { dropRole, grantRole, type Role } from "./role.ts";

export interface NodeOptions extends DatabaseOptions {
  name?: string;
  /** By default the shared servers take turns. */
  server?: Server;
  /** reshard connects as this role in place of the superuser. */
  role?: Role;
  /** Changes the URL that reshard connects to, such as to lead through a proxy. Routers still connect directly. */
  rewriteUrl?(url: string): string;
  /** Runs before the node is registered. */
  prepare?(database: Database): Promise<unknown>;
}

export interface FleetNode extends Database {
  name: string;
  /** The URL that reshard was given. `url` stays the superuser's direct one. */
  registeredUrl: string;
}

export async function createNode(name: string, server: Server, options: NodeOptions): Promise<FleetNode> {
  const { role, rewriteUrl = (url) => url } = options;
  await using stack = new AsyncDisposableStack();
  if (role) stack.defer(() => dropRole(urlOf(server), role));
  const database = stack.use(await createDatabase(server, options));
  const url = new URL(database.url);
  if (role) {
    await grantRole(database, role);
    url.username = encodeURIComponent(role.name);
    url.password = encodeURIComponent(role.password);
  }
  await options.prepare?.(database);
  const owned = stack.move();
  return {
    ...database,
    name,
    registeredUrl: rewriteUrl(url.href),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

export function registration({ name, url, registeredUrl }: FleetNode): object {
  const direct = new URL(url);
  direct.username = direct.password = "";
  const proxied = new URL(registeredUrl).host !== direct.host;
  return { name, url: registeredUrl, ...(proxied && { clientUrl: direct.href }) };
}

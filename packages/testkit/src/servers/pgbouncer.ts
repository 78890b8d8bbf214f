import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Child, makeScratch, onFreePort, serverUser, startChild, withSession } from "@reshard/sandbox";
import pg from "pg";
import { findPgBouncer } from "../programs.ts";

export interface PgBouncerOptions {
  /** The URL of a database, which it then serves under the same name, to that user with that password. */
  target: string;
  /** Over the defaults of the [pgbouncer] section, which has transaction pooling. */
  settings?: Record<string, string | number>;
}

export interface PgBouncer extends AsyncDisposable {
  /** The target's URL, led through PgBouncer. */
  url: string;
  /** The same for another of its databases. */
  urlOf(alias: string): string;
  adminUrl: string;
  /** A file, empty at first, that its [databases] section includes. */
  includedFile: string;
  /** The rows that a console command gives. */
  admin(command: string): Promise<pg.QueryResultRow[]>;
  logs(): string;
  stop(): Promise<void>;
  /** Starts it again on the same port. */
  start(): Promise<void>;
}

export async function startPgBouncer({ target, settings }: PgBouncerOptions): Promise<PgBouncer> {
  const program = await findPgBouncer();
  await using stack = new AsyncDisposableStack();
  const user = serverUser();
  const { path } = stack.use(makeScratch("pgbouncer", user));
  const [includedFile, users, ini] = [join(path, "included"), join(path, "users"), join(path, "ini")];
  const server = new URL(target);
  const admin = { username: "console", password: randomBytes(16).toString("hex") };
  const quoted = (text: string) => pg.escapeIdentifier(decodeURIComponent(text));
  writeFileSync(includedFile, "");
  writeFileSync(
    users,
    [server, admin].map((one) => `${quoted(one.username)} ${quoted(one.password)}\n`).join(""),
  );

  let child: Child | undefined;
  async function listen(port: number) {
    const section = {
      listen_addr: "127.0.0.1",
      listen_port: port,
      unix_socket_dir: "",
      auth_type: "md5",
      auth_file: users,
      admin_users: admin.username,
      pool_mode: "transaction",
      log_connections: 0,
      ...settings,
    };
    const lines = [
      "[databases]",
      `${server.pathname.slice(1)} = host=${server.hostname} port=${server.port || 5432}`,
      `%include ${includedFile}`,
      "[pgbouncer]",
      ...Object.entries(section).map(([name, value]) => `${name} = ${value}`),
    ];
    writeFileSync(ini, `${lines.join("\n")}\n`);
    child = await startChild(program, [ini], { logFile: join(path, "log"), user });
    await child.waitForLog(/process up/);
  }
  const stop = async () => void (await child?.stop("SIGKILL"));
  stack.defer(stop);
  const port = await onFreePort(listen);

  const urlOf = (alias: string, login = {}) =>
    Object.assign(new URL(target), { host: `127.0.0.1:${port}`, pathname: `/${alias}`, ...login }).href;
  const adminUrl = urlOf("pgbouncer", admin);
  const owned = stack.move();
  return {
    url: urlOf(server.pathname.slice(1)),
    urlOf: (alias) => urlOf(alias),
    adminUrl,
    includedFile,
    admin: (command) => withSession(adminUrl, async (client) => (await client.query(command)).rows),
    logs: () => child?.logs() ?? "",
    stop,
    start: () => listen(port),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

import { createHash, createHmac, pbkdf2Sync, randomBytes, randomInt } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { type Child, run, startChild } from "./processes/child.ts";
import { makeScratch } from "./processes/scratch.ts";
import { serverUser } from "./processes/user.ts";
import { findPostgres } from "./programs/find.ts";
import { DEFAULT_TIMEOUT_MS } from "./until.ts";

export interface PostgresOptions {
  major?: number;
  /** Lines of postgresql.conf, over the defaults. */
  settings?: Record<string, string | number>;
  /** Makes it a streaming standby of this server, through a slot of this name if one is given. */
  standbyOf?: { server: PostgresServer; slot?: string };
}

export interface PostgresServer extends AsyncDisposable {
  /** The superuser's URL, with its password. */
  url: string;
  port: number;
  major: number;
  bin: string;
  dataDirectory: string;
  /** The postmaster's. */
  readonly pid: number;
  logs(): string;
  /** A fast shutdown, or an immediate one, which is a crash. The data stays. */
  stop(options?: { immediate?: boolean }): Promise<void>;
  /** Starts it again, on the same port, or on one that it takes over from a server that has stopped. */
  start(options?: { port?: number }): Promise<void>;
}

const DEFAULTS = {
  listen_addresses: "127.0.0.1",
  unix_socket_directories: "",
  wal_level: "logical",
  max_replication_slots: 64,
  max_wal_senders: 64,
  max_connections: 300,
  // POSIX segments would outlive a killed server; these are files in its folder.
  dynamic_shared_memory_type: "mmap",
  log_line_prefix: "%m [%p] %d %a ",
};

function configuration(settings: PostgresOptions["settings"]): string {
  return Object.entries({ ...DEFAULTS, ...settings })
    .map(([name, value]) => `${name} = '${String(value).replace(/['\\]/g, "$&$&")}'\n`)
    .join("");
}

/** A new cluster of its own, on loopback, that is gone when it is disposed of or this process ends. */
export async function startPostgres(options: PostgresOptions = {}): Promise<PostgresServer> {
  const { bin, major } = await findPostgres(options.standbyOf?.server.major ?? options.major);
  const user = serverUser();
  await using stack = new AsyncDisposableStack();
  const { path } = stack.use(makeScratch("postgres", user));
  const [dataDirectory, logFile, passwordFile] = [
    join(path, "data"),
    join(path, "log"),
    join(path, "password"),
  ];
  const how = { user, env: { PATH: process.env.PATH, LC_ALL: "C" }, killSignal: "SIGQUIT" } as const;

  // PostgreSQL 15 does not know this setting, so the superuser's password is hashed here.
  const { scram_iterations: iterations = 4096, ...settings } = options.settings ?? {};
  const { server: primary, slot } = options.standbyOf ?? {};
  const password = primary ? new URL(primary.url).password : randomBytes(16).toString("hex");
  if (primary) {
    const from = ["--host=127.0.0.1", `--port=${primary.port}`, "--username=postgres", "--checkpoint=fast"];
    const through = slot ? ["--create-slot", `--slot=${slot}`] : [];
    await run(
      join(bin, "pg_basebackup"),
      [
        ...from,
        ...through,
        "--write-recovery-conf",
        "--no-sync",
        "--no-manifest",
        `--pgdata=${dataDirectory}`,
      ],
      { ...how, env: { ...how.env, PGPASSWORD: password } },
    );
  } else {
    writeFileSync(passwordFile, scramSecret(password, Number(iterations)), { mode: 0o644 });
    const access = ["--username=postgres", "--auth=scram-sha-256", `--pwfile=${passwordFile}`];
    await run(
      join(bin, "initdb"),
      [...access, "--encoding=UTF8", "--locale=C", "--no-sync", dataDirectory],
      how,
    );
  }
  appendFileSync(join(dataDirectory, "postgresql.conf"), configuration(settings));

  let postmaster: Child | undefined;
  async function listen(port: number) {
    if (postmaster?.running) return;
    postmaster = await startChild(join(bin, "postgres"), ["-D", dataDirectory, "-p", String(port)], {
      ...how,
      logFile,
    });
    await postmaster.waitForLog(/database system is ready to accept/);
  }
  async function stop({ immediate = false } = {}) {
    await postmaster?.stop(immediate ? "SIGQUIT" : "SIGINT");
  }
  stack.defer(() => stop({ immediate: true }));
  let port = await onFreePort(listen);

  const owned = stack.move();
  return {
    get url() {
      return `postgres://postgres:${password}@127.0.0.1:${port}/postgres`;
    },
    get port() {
      return port;
    },
    major,
    bin,
    dataDirectory,
    get pid() {
      return (postmaster as Child).pid;
    },
    logs: () => readFileSync(logFile, "utf8"),
    stop,
    start(own = {}) {
      port = own.port ?? port;
      return listen(port);
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

/** Starts servers side by side onto the stack. If one fails, it still waits for the rest, so that none is lost. */
export async function startSeveral(
  stack: AsyncDisposableStack,
  count: number,
  options?: PostgresOptions,
): Promise<PostgresServer[]> {
  const starts = Array.from({ length: count }, async () => stack.use(await startPostgres(options)));
  await Promise.allSettled(starts);
  return Promise.all(starts);
}

/** An ASCII password as pg_authid stores it (RFC 5803). Every client computes that many iterations at each login. */
function scramSecret(password: string, iterations: number): string {
  const salt = randomBytes(16);
  const salted = pbkdf2Sync(password, salt, iterations, 32, "sha256");
  const key = (name: string) => createHmac("sha256", salted).update(name).digest();
  const storedKey = createHash("sha256").update(key("Client Key")).digest("base64");
  const serverKey = key("Server Key").toString("base64");
  return `SCRAM-SHA-256$${iterations}:${salt.toString("base64")}$${storedKey}:${serverKey}`;
}

const SHARES = 8;
const PORTS_PER_SHARE = 1500;
const FIRST = 20_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % SHARES) * PORTS_PER_SHARE;
let turn = randomInt(PORTS_PER_SHARE);

/**
 * Lets the server itself claim a port, and tries another if it is taken: asking first would be a race. Nobody takes a port
 * while its server is down: it is below the ephemeral ones, and each running test file goes through a range of its own.
 */
export async function onFreePort(listen: (port: number) => Promise<void>): Promise<number> {
  for (let triesLeft = 20; ; triesLeft--) {
    const port = FIRST + (turn++ % PORTS_PER_SHARE);
    try {
      await listen(port);
      return port;
    } catch (error) {
      if (triesLeft === 0 || !/address (already )?in use/i.test((error as Error).message)) throw error;
    }
  }
}

export async function openSession(url: string): Promise<pg.Client> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: DEFAULT_TIMEOUT_MS });
  client.on("error", () => {});
  await client.connect();
  return client;
}

export async function withSession<T>(url: string, use: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = await openSession(url);
  try {
    return await use(client);
  } finally {
    await client.end();
  }
}

/** pg also emits a broken connection as an event, which ends the process if nobody listens. */
export function openPool(url: string, config: pg.PoolConfig): pg.Pool {
  const pool = new pg.Pool({ connectionString: url, ...config });
  return pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}

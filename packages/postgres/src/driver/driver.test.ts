import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { createDatabase } from "@reshard/testkit";
import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { isLoginRefused, transientCause } from "../errors.ts";
import {
  backendPid,
  closeStatement,
  disconnect,
  isIdle,
  onMessages,
  queryTogether,
  queryWithin,
  socketOf,
} from "./client.ts";
import { configOf } from "./config.ts";
import { FramedQuery } from "./framed-query.ts";

// COPY is in copy-out.test.ts, and TLS in tests/security/tls.test.ts.
let database: Awaited<ReturnType<typeof createDatabase>>;
beforeAll(async () => {
  database = await createDatabase();
});
afterAll(() => database[Symbol.asyncDispose]());

async function open(options = {}) {
  const client = new pg.Client({ ...configOf(database.url), ...options }).on("error", () => {});
  onTestFinished(() => disconnect(client));
  await client.connect();
  return client;
}

test("the package that users install pins the version of pg that these tests run on", () => {
  const manifest = JSON.parse(readFileSync(new URL("../../../../package.json", import.meta.url), "utf8"));
  expect(manifest.dependencies.pg).toBe(createRequire(import.meta.url)("pg/package.json").version);
});

test("a client tells its backend, its socket and whether it is idle", async () => {
  const client = await open();
  const answer = client.query("select pg_backend_pid() as pid, inet_client_port() as port");
  expect(isIdle(client)).toBe(false);
  expect((await answer).rows).toEqual([{ pid: backendPid(client), port: socketOf(client).localPort }]);
  expect(isIdle(client)).toBe(true);
});

test("statements that are sent together are all written before any is answered", async () => {
  const client = await open({ pipeline: true });
  const answers = queryTogether(client, ["select 1 as n", "select 2 as n"]);
  const written = socketOf(client).bytesWritten;
  expect((await answers).map(({ rows }) => rows[0].n)).toEqual([1, 2]);
  expect(socketOf(client).bytesWritten).toBe(written);
});

test("a framed query shares one round trip and one transaction with its frame, and returns only its own rows", async () => {
  const client = await open();
  const heard = [];
  onMessages(client, {
    parameterDescription: ({ dataTypeIDs }) => heard.push(dataTypeIDs),
    bindComplete: () => heard.push("bound"),
    dataRow: ({ fields }) => heard.push(fields),
    commandComplete: ({ text }) => heard.push(text),
    readyForQuery: ({ status }) => heard.push(status),
  });
  const query = new FramedQuery(
    { name: "mine", text: "select current_setting('a.b') as b, $1::int as n", values: [7] },
    [{ text: "select set_config('a.b', 'local', true)" }],
  );
  client.query(query);
  expect((await query.result).rows).toEqual([{ b: "local", n: 7 }]);
  expect(heard).toEqual(["bound", ["local"], "SELECT 1", "bound", ["local", "7"], "SELECT 1", [23], "I"]);
  expect(query).toMatchObject({ reached: true, inFlight: false });
});

test("a framed query says that it was not reached when its frame fails", async () => {
  const client = await open();
  const heard = [];
  onMessages(client, { errorMessage: ({ code }) => heard.push(code) });
  const query = new FramedQuery({ text: "select 1" }, [{ text: "select 1 / 0" }]);
  client.query(query);
  await expect(query.result).rejects.toBeInstanceOf(pg.DatabaseError);
  expect([query.reached, heard]).toEqual([false, ["22012"]]);
});

test("a closed statement is gone from both the server and the client", async () => {
  const client = await open();
  await client.query({ name: "s", text: "select 1 as n" });
  closeStatement(client, "s");
  expect((await client.query({ name: "s", text: "select 2 as n" })).rows).toEqual([{ n: 2 }]);
});

const sleepWhile = (client, act) => Promise.all([client.query("select pg_sleep(5)"), act()]);

test.each(
  Object.entries({
    "a closed socket": (client) => sleepWhile(client, () => socketOf(client).destroy()),
    "a reset": (client) =>
      sleepWhile(client, () =>
        socketOf(client).destroy(Object.assign(new Error("read"), { code: "ECONNRESET" })),
      ),
    "end() during a statement": (client) => sleepWhile(client, () => client.end()),
    "a terminated backend": (client) => client.query("select pg_terminate_backend(pg_backend_pid())"),
    "a silent server": (client) => queryWithin(client, "select pg_sleep(5)", 1),
    "a statement after end()": (client) => client.end().then(() => client.query("select")),
    "a statement after a break": async (client) => {
      await new Promise((resolve) => client.once("error", resolve) && socketOf(client).destroy());
      return client.query("select");
    },
    "a full pool": async () => {
      const pool = new pg.Pool({ ...configOf(database.url), max: 1 });
      const held = await pool.connect();
      onTestFinished(() => held.release() ?? pool.end());
      pool.options.connectionTimeoutMillis = 1;
      return pool.connect();
    },
  }),
)("%s is a connection error", async (_name, act) => {
  const error = await act(await open()).catch((thrown) => thrown);
  expect(transientCause(error), error.message).toBe("connection");
});

test.each([pg.Client, pg.Pool])("a login that is never answered is a connection error", async (Kind) => {
  await using server = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const config = configOf(`postgres://u@127.0.0.1:${server.address().port}/d`);
  const error = await new Kind({ ...config, connectionTimeoutMillis: 20 })
    .connect()
    .catch((thrown) => thrown);
  expect(transientCause(error), error.message).toBe("connection");
});

test("a missing database and a faulty statement are not transient", async () => {
  const refused = await open({ database: "no_such" }).catch((thrown) => thrown);
  const faulty = await (await open()).query("select 1 / 0").catch((thrown) => thrown);
  expect([refused, faulty].map(transientCause)).toEqual([undefined, undefined]);
  expect([refused, faulty].map(isLoginRefused)).toEqual([true, false]);
});

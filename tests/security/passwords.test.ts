import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { literal } from "@reshard/postgres";
import {
  CLI,
  createBank,
  createDatabase,
  type Fleet,
  makeScratch,
  type PostgresServer,
  startChild,
  startFleet,
  withSession,
} from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { KEY_PASSWORD, makeCertificates, startTlsServer, urlWith } from "./tls-server.ts";

// Every secret has SECRET at both ends, which no escaping changes, so that a leak of either part shows.
const pass = "SECRET @:/?#&=+%41'\"\\$(x) é SECRET";
const wrong = `${pass}-SECRET`;
const stack = new AsyncDisposableStack();
let file: (name: string) => string;
let server: PostgresServer;
let fleet: Fleet;

const inLogin = (url, password = pass) => urlWith(url, { user: "plain", pass: password });
const inQuery = (url, password = pass) => urlWith(url, { user: "plain", pass: "", password });
const withKey = (url, sslpassword = KEY_PASSWORD) =>
  urlWith(url, { user: "mover", pass, sslcert: file("mover.crt"), sslkey: file("mover.key"), sslpassword });

/** URLs that cannot work, many as a person would mistype them. */
const broken = (url) => [
  inLogin(url, wrong),
  inQuery(url, wrong),
  withKey(url, wrong),
  inLogin(`${url}_missing`),
  `${inQuery(url)}&sslmode=verify-full&sslrootcert=${file("other-ca.crt")}`,
  `${inLogin(url)}?sslmode=SECRET`,
  `${inLogin(url)}?port=none`,
  ...["SECRET/SECRET", "SECRET#SECRET", "SECRET?SECRET", "SECRET%SECRET", "SECRET@SECRET"].map(
    (raw) => `postgres://plain:${raw}@127.0.0.1:${server.port}/postgres`,
  ),
  `host=127.0.0.1 port=${server.port} password=SECRET`,
];

function expectNoSecret(...seen) {
  expect(JSON.stringify(seen).match(/.{0,200}SECRET(?!_KEY).{0,50}/)?.[0]).toBeUndefined();
}

beforeAll(async () => {
  file = await makeCertificates(stack.use(makeScratch("passwords")).path);
  const rules = [
    "hostssl all mover all scram-sha-256 clientcert=verify-full",
    "host all plain all scram-sha-256",
  ];
  server = stack.use(await startTlsServer(file, rules));
  for (const role of ["mover", "plain"])
    await withSession(server.url, (client) =>
      client.query(`create role ${role} superuser login password ${literal(pass)}`),
    );
  const spy = `#!/bin/sh
    ps -ww -o args= -p $$ -p $PPID >> '${file("processes")}'
    exec '${join(server.bin, "pg_dump")}' "$@"`;
  writeFileSync(file("pg_dump"), spy, { mode: 0o755 });
  const control = stack.use(await createDatabase(server));
  const env = {
    RESHARD_DATABASE_URL: withKey(control.url),
    RESHARD_PG_DUMP: file("pg_dump"),
    RESHARD_LOG_LEVEL: "debug",
  };
  fleet = stack.use(await startFleet({ nodes: 0, env }));
  for (const rewriteUrl of [withKey, inQuery, inLogin])
    await fleet.addNode({ server, rewriteUrl: (url) => rewriteUrl(url) });
});
afterAll(() => stack.disposeAsync());

test("a node that is refused shows no password", async () => {
  for (const url of broken(fleet.node("pg1").url)) {
    const answers = [
      await fleet.api("POST", "/nodes", { name: "broken", url }),
      await fleet.api("PATCH", "/nodes/pg1", { url }),
    ];
    for (const { status } of answers) expect([400, 422]).toContain(status);
    expectNoSecret(answers);
  }
  expectNoSecret(fleet.logs());
});

test("moves, working or failing, show no password in a reply, a metric, a log or the process list", async () => {
  await createBank(fleet, { shards: 3, accounts: 10, nodes: fleet.nodes });
  const start = async (shard, to) =>
    (await fleet.must("POST", "/moves", { keyspace: "bank", shards: [shard], to })).id;
  const ids = [await start(0, "pg3"), await start(1, "pg3")];
  for (const id of ids) await fleet.waitForMove(id, "switched");

  await fleet.node("pg1").query("alter role plain password 'changed'");
  await fleet
    .node("pg1")
    .query("select pg_terminate_backend(pid) from pg_stat_activity where usename = 'plain'");
  const refused = await fleet.api("POST", "/moves", {
    keyspace: "bank",
    shards: [2],
    to: "pg2",
    dryRun: true,
  });
  expect(JSON.stringify(refused.body)).toContain("password authentication failed");
  await fleet.waitForMove(ids[0], ({ error }) => error !== null);

  const paths = ["/nodes", "/nodes/pg1", "/keyspaces/bank/map", "/moves", "/doctor", "/audit"];
  paths.push(...ids.flatMap((id) => [`/moves/${id}`, `/moves/${id}/events`]));
  const processes = readFileSync(file("processes"), "utf8");
  expect(processes).toMatch(/--dbname=postgres:\/\/mover@/);
  expect(processes).toMatch(/--dbname=postgres:\/\/plain@/);
  const answers = await Promise.all(paths.map((path) => fleet.must("GET", path)));
  const metrics = await fleet.cli("api", "metrics");
  expect(metrics.output).toContain("reshard_moves_faulty");
  expectNoSecret(refused, answers, metrics, processes, await fleet.cli("node", "list"), fleet.logs());
  await fleet.node("pg1").query(`alter role plain password ${literal(pass)}`);
});

test("a control URL that does not work shows no password", async () => {
  const urls = broken(server.url).filter((_, index) => [1, 2, 5, 7, 10].includes(index));
  for (const [index, url] of urls.entries()) {
    const child = await startChild(process.execPath, [CLI, "worker"], {
      env: { ...fleet.env, RESHARD_DATABASE_URL: url },
      logFile: file(`${index}.log`),
    });
    expect((await child.exited).code).toBeOneOf([1, 2]);
    expect(child.logs()).toContain("RESHARD_DATABASE_URL");
    expectNoSecret(child.logs());
  }
});

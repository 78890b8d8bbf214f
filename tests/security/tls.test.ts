import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createServer } from "node:tls";
import { promisify } from "node:util";
import { withClient } from "@reshard/postgres";
import { createRouter } from "@reshard/router";
import {
  audit,
  createBank,
  createDatabase,
  makeScratch,
  type PostgresServer,
  sharedNodes,
  startFleet,
  startWorkload,
  withSession,
} from "@reshard/testkit";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { KEY_PASSWORD, makeCertificates, startTlsServer, urlWith } from "./tls-server.ts";

const stack = new AsyncDisposableStack();
const pass = "tls p@ss/word";
const ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";
let file: (name: string) => string;
let servers: PostgresServer[];

beforeAll(async () => {
  file = await makeCertificates(stack.use(makeScratch("tls")).path);
  const rules = [
    "hostssl all mover all scram-sha-256 clientcert=verify-full",
    "hostssl all tls_only all scram-sha-256",
    "hostnossl all plain_only all scram-sha-256",
    "hostssl all trusted all trust",
  ];
  servers = [stack.use(await startTlsServer(file, rules)), stack.use(await startTlsServer(file, rules))];
  const roles = ["mover", "tls_only", "plain_only", "trusted"].map(
    (role) => `create role ${role} superuser login password '${pass}'`,
  );
  for (const { url } of servers) await withSession(url, (client) => client.query(roles.join(";")));
  copyFileSync(file("mover.key"), file("open.key"));
  chmodSync(file("open.key"), 0o644);
  writeFileSync(
    file("windows.crt"),
    `\ufeff${readFileSync(file("ca.crt"), "utf8").replaceAll("\n", "\r\n")}\r\n`,
  );
});
afterAll(() => stack.disposeAsync());

const FILES = ["sslrootcert", "sslcrl", "sslcert", "sslkey"];
const mover = { user: "mover", pass, sslcert: "mover.crt", sslkey: "mover.key", sslpassword: KEY_PASSWORD };
const verified = { sslmode: "verify-full", sslrootcert: "ca.crt" };

function address(base, settings) {
  const located = Object.entries(settings).map(([name, value]) => [
    name,
    FILES.includes(name) ? file(value) : value,
  ]);
  return urlWith(base, Object.fromEntries(located));
}

const ours = (url) =>
  withClient({ name: "n", url }, async (client) => (await client.query(ENCRYPTED)).rows[0].ssl).catch(
    (error) => `${error.code}: ${error.message}`,
  );

const libpq = (url) =>
  promisify(execFile)(join(servers[0].bin, "psql"), ["-XwAtc", ENCRYPTED, url]).then(
    ({ stdout }) => stdout.trim() === "t",
    () => "refused",
  );

async function expectAsLibpq(url, expected) {
  const refused = expected instanceof RegExp;
  expect(await ours(url)).toEqual(refused ? expect.stringMatching(expected) : expected);
  if (refused) expect(await ours(url)).toMatch(/^node-login-refused/);
  expect(await libpq(url)).toBe(refused ? "refused" : expected);
}

test.each([
  [{}, true],
  [{ sslmode: "disable" }, false],
  [{ sslmode: "allow" }, false],
  [{ sslmode: "require" }, true],
  [{ sslmode: "allow", user: "tls_only", pass }, true],
  [{ sslmode: "disable", user: "tls_only", pass }, /no encryption/],
  [{ user: "tls_only", pass: "wrong" }, /password authentication failed/],
  [{ user: "plain_only", pass }, false],
  [{ ssl: "true", user: "plain_only", pass }, /pg_hba/],
  [{ sslrootcert: "other-ca.crt" }, false],
  [{ sslrootcert: "other-ca.crt", user: "tls_only", pass }, /not trusted/],
  [{ sslmode: "require", sslrootcert: "other-ca.crt" }, /not trusted/],
  [{ sslmode: "verify-ca", sslrootcert: "other-ca.crt" }, /not trusted/],
  [{ sslmode: "verify-ca", sslrootcert: "ca.crt", host: "localhost" }, true],
  [{ sslmode: "verify-ca", sslrootcert: "missing.crt" }, /no file .*missing.crt/],
  [verified, true],
  [{ ...verified, sslrootcert: "windows.crt" }, true],
  [{ ...verified, sslrootcert: "passphrase" }, /not in PEM format/],
  [{ ...verified, host: "localhost" }, /another host name/],
  [{ ...verified, sslcrl: "empty.crl" }, true],
  [{ ...verified, sslcrl: "described.crl" }, true],
  [{ ...verified, sslcrl: "revoked.crl" }, /revoked/],
  [{ ...verified, ...mover }, true],
  [{ ...verified, user: "mover", pass }, /client certificate/],
  [{ ...verified, ...mover, sslpassword: "wrong" }, /sslpassword does not open/],
  [{ ...verified, ...mover, sslkey: "open.key" }, /0600/],
  [{ sslmode: "require", channel_binding: "require" }, true],
  [{ sslmode: "require", channel_binding: "require", user: "trusted" }, /needs SCRAM over TLS/],
  [{ sslmode: "required" }, /sslmode must be one of/],
  [{ sslmod: "require" }, /TLS parameter other than/],
  [{ SSLMODE: "require" }, /TLS parameter other than/],
  [{ sslmode: "" }, /sslmode must be one of/],
  [{ requiressl: "1", user: "plain_only", pass }, /requiressl/],
  [{ require_auth: "md5" }, /require_auth/],
  [{ gssencmode: "require" }, /gssencmode/],
  [{ gssencmode: "disable" }, true],
])("on a server with TLS, %j ends as it does for libpq", (settings, expected) =>
  expectAsLibpq(address(servers[0].url, settings), expected),
);

test.each([
  [{}, false],
  [{ sslmode: "allow", pass: "wrong" }, /password authentication failed/],
  [{ sslmode: "require" }, /has no TLS/],
  [verified, /has no TLS/],
])("on a server without TLS, %j ends as it does for libpq", (settings, expected) =>
  expectAsLibpq(address(sharedNodes()[0], settings), expected),
);

test.each([
  ["PGREQUIRESSL", "1"],
  ["PGREQUIREAUTH", "scram-sha-256"],
  ["PGGSSENCMODE", "require"],
  ["PGSSLCRLDIR", "crls"],
])("%s asks for a protection that reshard lacks, and is not ignored", async (name, value) => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv(name, value);
  expect(await ours(servers[0].url)).toContain(name);
});

const request = (kind, text = "") => {
  const head = Buffer.from([82, 0, 0, 0, 8 + text.length, 0, 0, 0, kind]);
  return Buffer.concat([head, Buffer.from(text)]);
};
const [LOGGED_IN, WANTS_PASSWORD, FALSE_PROOF] = [request(0), request(3), request(12, "v=AAAA")];
const OFFERS_BINDING = request(10, "SCRAM-SHA-256-PLUS\0\0");

test.each([
  ["offers no binding", [[request(10, "SCRAM-SHA-256\0\0")], [LOGGED_IN]], "SCRAM"],
  ["asks for the password midway", [[OFFERS_BINDING], [FALSE_PROOF, WANTS_PASSWORD]], "secret"],
  ["asks for it after a false proof", [[OFFERS_BINDING], [FALSE_PROOF, LOGGED_IN, WANTS_PASSWORD]], "secret"],
])("with channel_binding=require, a server that %s learns nothing", async (_, turns, kept) => {
  const heard = Promise.withResolvers<string>();
  const identity = { cert: readFileSync(file("server.crt")), key: readFileSync(file("server.key")) };
  await using server = createServer(identity, (socket) => {
    const parts: Buffer[] = [];
    socket.on("data", (bytes) => socket.write(Buffer.concat(turns[parts.push(bytes) - 1] ?? [])));
    socket.on("error", () => {}).on("close", () => heard.resolve(Buffer.concat(parts).toString()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const settings = "sslmode=require&sslnegotiation=direct&channel_binding=require";
  const outcome = await ours(`postgres://someone:secret@127.0.0.1:${server.address().port}/db?${settings}`);
  expect(outcome).toMatch(/^node-/);
  expect(await heard.promise).toContain("someone");
  expect(await heard.promise).not.toContain(kept);
});

test("the environment stands in for what the URL leaves out", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("PGSSLMODE", "verify-full").stubEnv("PGSSLROOTCERT", file("ca.crt"));
  await expectAsLibpq(servers[0].url, true);
  await expectAsLibpq(address(servers[0].url, { host: "localhost" }), /another host name/);
  await expectAsLibpq(address(servers[0].url, { sslmode: "disable" }), false);
});

test("a Unix socket uses no TLS, whatever the mode", () =>
  expectAsLibpq(`${servers[0].url}?sslmode=require&host=${servers[0].dataDirectory}`, false));

test("the system's authorities do not vouch for a private certificate", async () => {
  expect(await ours(`${servers[0].url}?sslrootcert=system`)).toMatch(/not trusted/);
  expect(await ours(`${servers[0].url}?sslrootcert=system&sslmode=require`)).toMatch(
    /needs sslmode=verify-full/,
  );
});

test("a shard moves there and back under load when nodes, control database and queue admit only TLS", async () => {
  const secure = (url) => address(url, { ...verified, ...mover });
  await using control = await createDatabase(servers[0]);
  await using fleet = await startFleet({ nodes: 0, env: { RESHARD_DATABASE_URL: secure(control.url) } });
  for (const server of servers) await fleet.addNode({ server, rewriteUrl: secure });
  const bank = await createBank(fleet, { shards: 2, accounts: 200 });
  // The workload's clients have no certificates.
  for (const { name, url } of fleet.nodes) await fleet.must("PATCH", `/nodes/${name}`, { clientUrl: url });
  await using workload = await startWorkload(bank, { routed: 1, direct: 1 });

  const { id } = await fleet.must("POST", "/moves", { keyspace: "bank", shards: [0], to: "pg2" });
  await fleet.waitForMove(id, "switched");
  await workload.advance();
  await fleet.must("POST", `/moves/${id}/rollback`);
  await fleet.waitForMove(id, "rolled-back");
  await workload.stop();

  expect((await audit(bank)).problems).toEqual([]);
  const connection = { user: "tls_only", password: pass };
  const router = await createRouter({ url: fleet.url, token: fleet.readToken, keyspace: "bank", connection });
  const { rows } = await router.query("7", ENCRYPTED).finally(() => router.close());
  expect(rows).toEqual([{ ssl: true }]);
  for (const server of servers) expect(server.logs()).not.toMatch(/user "mover".* no encryption/);
});

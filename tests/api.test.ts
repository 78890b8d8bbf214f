import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { createDatabase, startFleet } from "@reshard/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { startLongPoll } from "./support/long-poll.ts";

// With no worker, a move stays queued and nothing but the API changes anything.
const fleet = await startFleet({ worker: false });
afterAll(() => fleet[Symbol.asyncDispose]());
const { api, must } = fleet;
const [pg1, pg2] = fleet.nodes;

const keyspace = (name, names, more = {}) => ({
  name,
  layout: { kind: "schemas", names },
  routing: { kind: "hash", hash: "murmur3", shards: names.length },
  ...more,
});
const owners = async (name) => (await must("GET", `/keyspaces/${name}/map`)).shards.map(({ node }) => node);
const fill = (node, ...schemas) =>
  node.query(
    schemas.map((name) => `create schema ${name}; create table ${name}.t (id int primary key);`).join(""),
  );

await fill(pg1, "a0", "a1", "a2", "a3", "a4", "a5");
await fill(pg2, "a6");
await must("POST", "/keyspaces", keyspace("app", ["a0", "a1", "a2", "a3", "a4", "a5", "a6"]));
const move = (more) => ({ keyspace: "app", shards: [0], to: "pg2", ...more });

async function everything() {
  const tables = ["nodes", "keyspaces", "map_versions", "placements", "moves", "moving_shards", "events"];
  const onNode =
    "select nspname, relname from pg_namespace n left join pg_class c on relnamespace = n.oid where nspname !~ '^pg_|^information' order by 1, 2";
  return Promise.all([
    ...tables.map((table) =>
      fleet.control.query(`select t::text from reshard_control.${table} t order by 1`),
    ),
    ...[pg1, pg2].flatMap((node) => [
      node.query(onNode),
      node.query("select o::text from reshard.ownership o order by 1"),
    ]),
  ]);
}

async function expectRefusal(send, status, code, cause) {
  const before = await everything();
  const answer = await send();
  expect(answer).toMatchObject({
    status,
    body: { code, message: expect.stringMatching(cause), hint: expect.stringMatching(/\w/) },
  });
  expect(await everything()).toEqual(before);
  return answer.body;
}

async function raw(method, path, body, headers = {}) {
  const response = await fetch(fleet.url + path, {
    method,
    body,
    headers: { authorization: `Bearer ${fleet.token}`, "content-type": "application/json", ...headers },
  });
  return { status: response.status, body: await response.json() };
}

/** Sends only the headers. The server hangs up with its refusal, which a client that is still writing may miss. */
async function announce(bytes) {
  const headers = {
    authorization: `Bearer ${fleet.token}`,
    "content-type": "application/json",
    "content-length": bytes,
  };
  const sent = request(`${fleet.url}/moves`, { method: "POST", headers }).on("error", () => {});
  sent.flushHeaders();
  const [response] = await once(sent, "response");
  return { status: response.statusCode, body: await json(response) };
}

function changed(url, changes) {
  return Object.assign(new URL(url), changes).href;
}

describe("access", () => {
  test("listens on loopback, and only /health is open", async () => {
    expect(new URL(fleet.url).hostname).toBe("127.0.0.1");
    expect((await fetch(`${fleet.url}/health`)).status).toBe(200);
    for (const authorization of ["", "Bearer", "Bearer wrong", fleet.token]) {
      await expectRefusal(
        () => api("GET", "/nodes", undefined, { authorization }),
        401,
        "unauthorized",
        /token/,
      );
    }
  });

  test("the read token only reads", async () => {
    const headers = { authorization: `Bearer ${fleet.readToken}` };
    expect((await api("GET", "/keyspaces/app/map", undefined, headers)).status).toBe(200);
    await expectRefusal(() => api("POST", "/moves", move(), headers), 403, "read-only-token", /GET/);
    await expectRefusal(
      () => api("DELETE", "/keyspaces/app", undefined, headers),
      403,
      "read-only-token",
      /GET/,
    );
  });

  test("a password is never returned, logged or stored in the clear", async () => {
    await using database = await createDatabase(pg1);
    const password = decodeURIComponent(new URL(database.url).password);
    const url = changed(database.url, { password: "", search: `password=${encodeURIComponent(password)}` });
    const answers = [
      await api("POST", "/nodes", { name: "secretive", url }, { "idempotency-key": randomUUID() }),
      await api("POST", "/nodes", { name: "twice", url }),
      await api("POST", "/nodes", { name: "odd", url: `postgres://u:1/${password}@127.0.0.1/db` }),
      await raw("POST", "/nodes", `{"url": ${password}}`),
      await api("GET", "/nodes"),
      await api("GET", "/keyspaces/app/map"),
    ];
    expect(answers.map(({ status }) => status)).toEqual([201, 409, 400, 400, 200, 200]);
    expect(JSON.stringify(answers) + fleet.logs() + (await fleet.control.dump())).not.toContain(password);
    await must("DELETE", "/nodes/secretive");
  });
});

describe("bad input gets its cause and a hint, and changes nothing", () => {
  const post = (path, body) => () => api("POST", path, body);
  const get = (path) => () => api("GET", path);
  const layout = (layout) => post("/keyspaces", keyspace("k", ["k0"], { layout }));

  test.each([
    ["an unknown node", post("/moves", move({ to: "pg9" })), 404, "unknown-node", /pg9/],
    ["an unknown keyspace", post("/moves", move({ keyspace: "nope" })), 404, "unknown-keyspace", /nope/],
    ["an unknown shard", post("/moves", move({ shards: [7] })), 422, "unknown-shard", /shard 7/],
    ["an unknown move", post("/moves/17/pause"), 404, "unknown-move", /17/],
    ["an unknown version", get("/keyspaces/app/map?version=999"), 404, "unknown-version", /999/],
    ["an unknown route", get("/shards"), 404, "unknown-route", /GET \/shards/],
    ["a move to the owner", post("/moves", move({ to: "pg1" })), 422, "already-owner", /pg1/],
    [
      "a shard listed twice",
      post("/moves", move({ shards: [0, 0] })),
      400,
      "invalid-request",
      /shards.*twice/,
    ],
    ["a misspelt field", post("/moves", move({ dryrun: true })), 400, "invalid-request", /dryrun/],
    ["a misspelt nested field", layout({ kind: "schemas", name: ["k0"] }), 400, "invalid-request", /"name"/],
    ["a misspelt parameter", get("/moves?stat=done"), 400, "invalid-request", /"stat"/],
    ["a parameter where none is taken", post("/moves?dryRun=true", move()), 400, "invalid-request", /dryRun/],
    [
      "a field on a verb",
      post(`/moves/${randomUUID()}/cancel`, { force: true }),
      400,
      "invalid-request",
      /force/,
    ],
    ["a bad duration", post("/moves", move({ retain: "1 fortnight" })), 400, "invalid-request", /retain/],
    ["a bad size", post("/moves", move({ maxRetainedWal: -1 })), 400, "invalid-request", /maxRetainedWal/],
    ["too long a list", get("/moves?limit=1001"), 400, "invalid-request", /limit/],
    ["a NUL in a name", get("/nodes/a%00"), 400, "invalid-request", /name/],
    ["a broken escape", get("/nodes/%zz"), 400, "invalid-request", /%zz/],
    [
      "too long a URL",
      get(`/keyspaces/app/route?key=${"k".repeat(20_000)}`),
      431,
      "invalid-request",
      /overflow/,
    ],
    ["no body", post("/moves"), 400, "invalid-request", /object/],
    ["malformed JSON", () => raw("POST", "/moves", "{"), 400, "invalid-json", /JSON/],
    ["a form", () => raw("POST", "/moves", "a=1", { "content-type": "text/plain" }), 415, "not-json", /JSON/],
    ["too large a body", () => announce(2 ** 21 + 1), 413, "body-too-large", /2097152/],
    ["a node's name twice", post("/nodes", { name: "pg1", url: pg2.url }), 409, "node-exists", /pg1/],
    [
      "one database under two names",
      post("/nodes", { name: "twin", url: changed(pg1.url, { protocol: "postgresql:" }) }),
      409,
      "same-database",
      /pg1/,
    ],
    [
      "a wrong password",
      post("/nodes", { name: "n", url: changed(pg1.url, { password: "no" }) }),
      422,
      "node-login-refused",
      /password/,
    ],
    ["a keyspace's name twice", post("/keyspaces", keyspace("app", ["k0"])), 409, "keyspace-exists", /app/],
    [
      "another keyspace's schema",
      post("/keyspaces", keyspace("k", ["k0", "a0"])),
      422,
      "schema-taken",
      /app/,
    ],
    ["a reserved schema", post("/keyspaces", keyspace("k", ["reshard"])), 422, "reserved-schema", /reshard/],
    ["a new layout", () => api("PATCH", "/keyspaces/app", { layout: {} }), 400, "invalid-request", /layout/],
    ["removing a node with shards", () => api("DELETE", "/nodes/pg1"), 409, "node-in-use", /app/],
  ])("%s", (_, ...refusal) => expectRefusal(...refusal));

  test("a target that has tables in the schema", async () => {
    await fill(pg2, "a5");
    const { findings } = await expectRefusal(
      post("/moves", move({ shards: [5] })),
      422,
      "target-not-empty",
      /a5/,
    );
    expect(findings).toHaveLength(1);
    const dryRun = await api("POST", "/moves", move({ shards: [5], dryRun: true }));
    expect(dryRun).toMatchObject({ status: 200, body: { findings } });
  });

  test("shards of two nodes in one move", async () => {
    const third = await fleet.addNode();
    await expectRefusal(
      post("/moves", move({ shards: [0, 6], to: third.name })),
      422,
      "several-sources",
      /pg1, pg2/,
    );
    await fleet.removeNode(third);
  });
});

describe("registering a keyspace", () => {
  test("adopts each schema where its objects are, and spreads the rest", async () => {
    await fill(pg2, "b0");
    await pg1.query("create schema b0");
    await pg2.query("create schema b1");
    await must("POST", "/keyspaces", keyspace("b", ["b0", "b1", "b2", `b"3; --`]));
    expect(await owners("b")).toEqual(["pg2", "pg2", "pg1", "pg2"]);
    expect(await pg2.query("select from pg_namespace where nspname = $1", [`b"3; --`])).toHaveLength(1);
    await pg2.query("select reshard.enter('b', 0)");
    await expect(pg1.query("select reshard.enter('b', 0)")).rejects.toMatchObject({ code: "RS001" });
  });

  test("refuses to guess between two copies, until `nodes` says which", async () => {
    await Promise.all([fill(pg1, "c0"), fill(pg2, "c0")]);
    await expectRefusal(
      () => api("POST", "/keyspaces", keyspace("c", ["c0"])),
      422,
      "ambiguous-schema",
      /pg1, pg2/,
    );
    await must("POST", "/keyspaces", keyspace("c", ["c0"], { nodes: ["pg2"] }));
    expect(await owners("c")).toEqual(["pg2"]);
  });

  test("follows the nodes' ownership rows when the control database has forgotten it", async () => {
    await Promise.all([fill(pg1, "d0"), fill(pg2, "d0")]);
    const record =
      "insert into reshard.ownership (keyspace, shard, schema_name, owned, owner, epoch) values ('d', 0, 'd0', $1, 'pg2', 4)";
    await Promise.all([pg1.query(record, [false]), pg2.query(record, [true])]);
    const register = (names, more) => () => api("POST", "/keyspaces", keyspace("d", names, more));
    await expectRefusal(register(["d0"], { nodes: ["pg1"] }), 422, "owner-missing", /pg2/);
    await expectRefusal(register(["other"]), 422, "layout-mismatch", /d0/);
    await register(["d0"])();
    expect((await must("GET", "/keyspaces/d/map")).shards).toEqual([{ id: 0, node: "pg2", epoch: 4 }]);
  });

  test("can be undone, which leaves the data", async () => {
    await fill(pg1, "e0");
    await must("POST", "/keyspaces", keyspace("e", ["e0"]));
    expect((await must("PATCH", "/keyspaces/e", { description: "trial" })).description).toBe("trial");
    await must("DELETE", "/keyspaces/e");
    expect((await must("GET", "/keyspaces")).map(({ name }) => name)).not.toContain("e");
    expect(await pg1.query("select from reshard.ownership where keyspace = 'e'")).toEqual([]);
    await pg1.query("insert into e0.t values (1)");
  });
});

describe("the map", () => {
  test("routes a key by its hash", async () => {
    // murmur3 of "hello" is 613153351.
    expect(await must("GET", "/keyspaces/app/route?key=hello")).toMatchObject({
      shard: 613153351 % 7,
      node: (await owners("app"))[613153351 % 7],
    });
  });

  test("wakes a long poll with its next version, and keeps the earlier ones", async () => {
    const before = await must("GET", "/keyspaces/app/map");
    const { poll } = await startLongPoll(fleet, `/keyspaces/app/map?after=${before.version}`);
    await must("PATCH", "/nodes/pg2", { region: "north" });
    await must("PATCH", "/nodes/pg2", { clientUrl: "postgres://user:pw@127.0.0.1:6432/pooled" });
    const after = await poll;
    expect(after.version).toBe(before.version + 1);
    expect(after.nodes).toContainEqual({ name: "pg2", address: "postgres://127.0.0.1:6432/pooled" });
    expect(await must("GET", `/keyspaces/app/map?version=${before.version}`)).toEqual(before);
    expect(await must("GET", "/keyspaces/app/history?limit=1")).toMatchObject([
      { version: after.version, shards: [] },
    ]);
    expect((await must("GET", "/keyspaces/app/history?before=2"))[0].shards).toEqual(before.shards);
  });

  test("follows a node to a new URL only if its shards are there", async () => {
    await using stranger = await createDatabase(pg1);
    const setUrl = (url) => () => api("PATCH", "/nodes/pg1", { url });
    await expectRefusal(setUrl(stranger.url), 422, "different-database", /ownership row/);
    await expectRefusal(setUrl(pg2.url), 409, "same-database", /pg2/);
    expect((await setUrl(changed(pg1.url, { search: "sslmode=disable" }))()).body.url).toMatch(
      /sslmode=disable$/,
    );
  });
});

describe("moves", () => {
  test("a dry run estimates and changes nothing", async () => {
    const before = await everything();
    const answer = await api(
      "POST",
      "/moves",
      move({ dryRun: true, retain: "1.5h", maxRetainedWal: "2GB", maxSnapshotAge: 90 }),
    );
    expect(answer).toMatchObject({
      status: 200,
      body: { from: "pg1", findings: [], estimate: { tables: 1 } },
    });
    expect(answer.body.options).toMatchObject({
      retainMs: 5_400_000,
      maxRetainedWal: "2147483648",
      maxSnapshotAgeMs: 90_000,
      maxPauseMs: 500,
    });
    expect(await everything()).toEqual(before);
  });

  test("of several requests for one shard, one wins and holds it", async () => {
    const answers = await Promise.all(
      [[1], [1, 2], [1]].map((shards) => api("POST", "/moves", move({ shards }))),
    );
    expect(answers.map(({ status }) => status).sort()).toEqual([202, 409, 409]);
    const { id } = answers.find(({ status }) => status === 202).body;
    await expectRefusal(() => api("POST", "/moves", move({ shards: [1] })), 409, "shard-moving", id);
    await expectRefusal(() => api("DELETE", "/keyspaces/app"), 409, "keyspace-in-use", id);
  });

  test("duplicates under one Idempotency-Key make one move", async () => {
    const headers = { "idempotency-key": randomUUID() };
    const send = (body) => api("POST", "/moves", body, headers);
    expect((await send(move({ to: "pg9" }))).status).toBe(404);
    const [first, ...others] = await Promise.all(
      Array.from({ length: 4 }, () => send(move({ shards: [3] }))),
    );
    expect(first.status).toBe(202);
    expect([...others, await send({ to: "pg2", shards: [3], keyspace: "app" })]).toEqual(
      Array(4).fill(first),
    );
    await expectRefusal(() => send(move({ shards: [4] })), 422, "idempotency-key-reused", /different/);
  });

  test("verbs take an empty body, repeat harmlessly and are recorded", async () => {
    const { id } = await must("POST", "/moves", move({ shards: [4] }));
    const verb = (name) => raw("POST", `/moves/${id}/${name}`);
    expect((await verb("pause")).body.state).toBe("paused");
    expect((await verb("pause")).status).toBe(200);
    expect(await must("GET", "/moves?state=paused&keyspace=app")).toMatchObject([{ id }]);
    await expectRefusal(() => verb("rollback"), 409, "wrong-state", /paused/);
    expect((await verb("cancel")).body).toMatchObject({ state: "running", goal: "cancel" });
    expect((await must("GET", `/moves/${id}/events?offset=1`)).map(({ message }) => message)).toEqual([
      "pause requested",
      "cancel requested",
    ]);
    expect(await must("GET", `/moves/${id}/ledger`)).toEqual([]);
  });
});

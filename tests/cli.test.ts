import { execFile } from "node:child_process";
import { CLI, createDatabase, sharedNodes, startFleet, until } from "@reshard/testkit";
import { afterAll, describe, expect, test } from "vitest";

const fleet = await startFleet({ worker: false, nodes: 0 });
afterAll(() => fleet[Symbol.asyncDispose]());

function reshard(line, { env = {}, input = "", on = fleet } = {}) {
  return new Promise((resolve) => {
    const options = {
      env: { PATH: process.env.PATH, ...on.env, RESHARD_URL: on.url, ...env },
      timeout: 60_000,
    };
    const child = execFile(process.execPath, [CLI, ...line.split(" ")], options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.end(input);
  });
}

const ok = (pattern) => ({ code: 0, stdout: expect.stringMatching(pattern), stderr: "" });
const failure = (pattern) => ({ code: 1, stdout: "", stderr: expect.stringMatching(pattern) });

test("an operator registers nodes and a keyspace, and steers a move", async () => {
  await using one = await createDatabase(sharedNodes()[0]);
  await using two = await createDatabase(sharedNodes()[0]);
  await one.query(
    "create schema s0; create schema s1; create schema s2; create table s0.t (id int primary key)",
  );

  expect(await reshard("node add one --url-stdin --region north", { input: `${one.url}\n` })).toEqual(
    ok(/one .* north/),
  );
  expect(await reshard("node add two --url-env TWO", { env: { TWO: two.url } })).toEqual(ok(/two/));
  expect(await reshard("node set two --weight 2.5")).toEqual(ok(/2\.5/));
  expect(await reshard("keyspace add app --pattern s%d --shards 3")).toEqual(ok(/app +3 +murmur3/));
  const started = await reshard("move start app --shards 1-2 --to two --cutover manual --retain 2h --json");
  const { id, shards, options } = JSON.parse(started.stdout);
  expect({ shards, options }).toMatchObject({
    shards: [1, 2],
    options: { cutover: "manual", retainMs: 7_200_000 },
  });
  expect(await reshard(`move pause ${id} --watch`)).toEqual(
    ok(`paused, check\nnext: reshard move resume ${id}`),
  );

  const looks = {
    "node list": ok(/one .*\ntwo /),
    "keyspace map app": ok(/one +0-2/),
    "keyspace history app": ok(/registered +0-2 on one/),
    "keyspace route app hello": ok(/^shard 1 on one\n$/),
    "move start app --shards 0 --to two --dry-run": ok(/1 tables.*\nNothing stands in the way/),
    "move list --state paused": ok(`${id} +app +1-2 +one +two`),
    [`move events ${id}`]: ok(/pause requested/),
    [`move rollback ${id}`]: failure(/wrong-state.*\nhint: Possible now: resume, cancel/),
    "node remove two --json": failure(/^\{"code":"node-in-use"/),
  };
  for (const [line, expected] of Object.entries(looks)) expect(await reshard(line), line).toEqual(expected);
});

test.each([
  ["serve --port 0", { RESHARD_TOKEN: "" }, /RESHARD_TOKEN is not set/],
  [
    "worker",
    { RESHARD_SECRET_KEY: "short", RESHARD_REDIS_URL: "x" },
    /KEY must be 64 hex digits; RESHARD_REDIS_URL must be a URL/,
  ],
  ["worker", { RESHARD_DATABASE_URL: `${fleet.control.url}_missing` }, /control database: .* does not exist/],
  [`serve --no-worker --port ${fleet.orchestrator.port}`, {}, /cannot-listen/],
  ["node list", { RESHARD_TOKEN: "wrong" }, /token is wrong/],
  ["node add n --url postgres://u:secret@127.0.0.1/db", {}, /^(?!.*secret).*--url-stdin/s],
  ["move start app --shards 3-1 --to two", {}, /such as 0-3,7/],
])("reshard %s says what is wrong (%#)", async (line, env, cause) => {
  expect(await reshard(line, { env })).toEqual(failure(cause));
});

describe.each([
  ["postgres", "SIGTERM"],
  ["redis", "SIGINT"],
])("with the queue on %s", (queue, signal) => {
  test(`a move is watched to its end, and ${signal} stops the services cleanly`, async () => {
    await using on = await startFleet({ worker: false, queue });
    const worker = await on.startWorker();
    await on.nodes[0].query("create schema s0; create table s0.t as select generate_series(1, 1000) as id");
    await reshard("keyspace add app --schemas s0", { on });

    const started = await reshard("move start app --shards 0 --to pg2 --cutover manual --watch", { on });
    expect(started).toEqual(
      ok(/\nready.*verified 1,000 rows in 1 tables: equal\nnext: reshard move cutover/s),
    );
    const [{ id }] = await on.must("GET", "/moves");
    expect(await reshard(`move cutover ${id} --watch`, { on })).toEqual(ok(/\nswitched.*paused writes for/s));

    // The first worker holds the retained move, and must hand it over.
    await on.startWorker();
    worker.signal(signal);
    expect((await worker.exited).code).toBe(0);
    expect(await reshard(`move cleanup ${id} --watch --json`, { on })).toEqual(ok(/"state":"done"/));
    expect(await on.nodes[1].query("select count(*)::int from s0.t")).toEqual([{ count: 1000 }]);

    const poll = on.must("GET", "/keyspaces/app/map?after=2");
    const listeners =
      "select from pg_stat_activity where datname = current_database() and application_name = 'reshard maps'";
    await until(async () => (await on.control.query(listeners)).length);
    on.orchestrator.signal(signal);
    expect((await poll).version).toBe(2);
    expect((await on.orchestrator.exited).code).toBe(0);
    expect(await reshard("node list", { on })).toEqual(failure(/orchestrator-unreachable/));
  });
});

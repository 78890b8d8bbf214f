import { createDatabase, sharedNodes, startFleet } from "@reshard/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { failure, ok, run } from "./cli/support.ts";
import { startLongPoll } from "./support/long-poll.ts";

const fleet = await startFleet({ worker: false, nodes: 0 });
afterAll(() => fleet[Symbol.asyncDispose]());

const reshard = (line, { on = fleet, ...options } = {}) => run(on, line, options);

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
  expect(await reshard("keyspace add app --pattern s%d --shards 3")).toEqual(ok(/app +3 +hash \(hashtext\)/));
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
    "keyspace route app hello": ok(/^shard 2 on one\n$/),
    "move start app --shards 0 --to two --dry-run": ok(/1 table.*\nNothing stands in the way/),
    "node show three": failure(3, /unknown-node/),
    "node show --json": failure(2, /^\{"code":"invalid-request","message":"missing required argument/),
    "api status": ok(/is ready, and your token may read and change/),
    "api metrics": ok(/^# HELP /),
    "move list --state paused": ok(`${id} +app +1-2 +one +two`),
    [`move events ${id}`]: ok(/pause requested/),
    [`move rollback ${id} --yes`]: failure(1, /wrong-state.*\nhint: Possible now: resume, cancel/),
    [`move cancel ${id}`]: failure(2, /no terminal.*\nhint: Add --yes/),
    "node remove two --yes --json": failure(1, /^\{"code":"node-in-use"/),
  };
  for (const [line, expected] of Object.entries(looks)) expect(await reshard(line), line).toEqual(expected);
});

test.each([
  ["serve --port 0", { RESHARD_TOKEN: "" }, 2, /RESHARD_TOKEN is not set/],
  [
    "worker",
    { RESHARD_SECRET_KEY: "short", RESHARD_REDIS_URL: "x" },
    2,
    /KEY must be 64 hex digits; RESHARD_REDIS_URL must be a URL/,
  ],
  [
    "worker",
    { RESHARD_DATABASE_URL: `${fleet.control.url}_missing` },
    1,
    /control database: .* does not exist/,
  ],
  [`serve --no-worker --port ${fleet.orchestrator.port}`, {}, 1, /cannot-listen/],
  ["node list", { RESHARD_TOKEN: "wrong" }, 4, /token is wrong/],
  ["node add n --url postgres://u:secret@127.0.0.1/db", {}, 2, /^(?!.*secret).*--url-stdin/s],
  ["move start app --shards 3-1 --to two", {}, 2, /such as 0-3,7/],
])("reshard %s says what is wrong (%#)", async (line, env, status, cause) => {
  expect(await reshard(line, { env })).toEqual(failure(status, cause));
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
      ok(/\nready.*verified 1,000 rows in 1 table: equal\nnext: reshard move cutover/s),
    );
    const [{ id }] = await on.must("GET", "/moves");
    expect(await reshard(`move cutover ${id} --watch`, { on })).toEqual(ok(/\nswitched.*paused writes for/s));

    // The first worker holds the retained move, and must hand it over.
    await on.startWorker();
    worker.signal(signal);
    expect((await worker.exited).code).toBe(0);
    expect(await reshard(`move cleanup ${id} --yes --watch --json`, { on })).toEqual(ok(/"state":"done"/));
    expect(await on.nodes[1].query("select count(*)::int from s0.t")).toEqual([{ count: 1000 }]);

    const { poll } = await startLongPoll(on, "/keyspaces/app/map?after=2");
    on.orchestrator.signal(signal);
    expect((await poll).version).toBe(2);
    expect((await on.orchestrator.exited).code).toBe(0);
    expect(await reshard("node list", { on })).toEqual(failure(4, /orchestrator-unreachable/));
  });
});

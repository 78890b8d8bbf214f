import { type Fleet, leftovers, QUIET, startFleet, startPostgres } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createSchemas, follow, hoursFromNow, owners, propose, routes } from "./support.ts";

let fleet: Fleet;
beforeAll(async () => {
  fleet = await startFleet({ nodes: 3 });
  await createSchemas(fleet, "app", ["pg1", "pg1", "pg1"]);
});
afterAll(() => fleet?.[Symbol.asyncDispose]());

const states = ({ moves }) => moves.map(({ state }) => state);
const listed = (keyspace, ...targets) => ({
  keyspace,
  moves: targets.map((to, id) => ({ shards: [id], to })),
});

test.each([
  [{ goal: "shuffle" }, 400, "invalid-request"],
  [{}, 400, "invalid-request"],
  [{ goal: "rebalance", headroom: 60 }, 400, "invalid-request"],
  [{ goal: "rebalance", keyspace: "none" }, 404, "unknown-keyspace"],
  [{ goal: "drain", node: "pg9" }, 404, "unknown-node"],
  [{ goal: "rebalance", capacity: { pg9: { bytes: "1GB" } } }, 404, "unknown-node"],
  [{ goal: "drain", node: "pg1", nodes: ["pg2"], capacity: { pg2: { bytes: "1MB" } } }, 422, "no-room"],
  [{ moves: [{ shards: [7], to: "pg2" }] }, 422, "unknown-shard"],
  [{ moves: [{ shards: [0], to: "pg1" }] }, 422, "already-owner"],
  [{ moves: ["pg2", "pg3"].map((to) => ({ shards: [0], to })) }, 400, "invalid-request"],
  [{ goal: "split" }, 422, "routing-fixed"],
])("%j is refused, and makes no plan", async (request, status, code) => {
  const answer = await fleet.api("POST", "/plans", { keyspace: "app", ...request });
  expect([answer.status, answer.body.code]).toEqual([status, code]);
  expect(await fleet.must("GET", "/plans")).toEqual([]);
});

test("the plan that was reviewed runs within its limit, obeys each verb, and makes an older one stale", async () => {
  const stale = await propose(fleet, listed("app", "pg3"));
  const plan = await propose(fleet, {
    keyspace: "app",
    goal: "rebalance",
    cutover: "manual",
    movesPerNode: 1,
  });
  expect(routes(plan).sort()).toEqual(["1 pg1>pg3", "2 pg1>pg2"]);
  expect(plan.nodes.map(({ before, after }) => [before.shards, after.shards])).toEqual([
    [3, 1],
    [0, 1],
    [0, 1],
  ]);
  const [{ bytes }] = await fleet
    .node("pg1")
    .query("select 2 * pg_total_relation_size('app_1.items') as bytes");
  expect(plan).toMatchObject({
    state: "proposed",
    estimate: { bytes },
    skew: { before: 3, after: 1 },
    findings: [],
  });
  expect(await plan.refusal("pause")).toBe("wrong-state");

  // With no worker the first move stays queued, and the second has no turn.
  await fleet.orchestrator.stop("SIGKILL");
  await fleet.startOrchestrator({ worker: false });
  expect(states(await plan.ask("start", ({ waitingFor }) => waitingFor))).toEqual(["queued", "planned"]);
  expect(await stale.refusal("start")).toBe("plan-in-progress");
  expect(states(await plan.ask("pause", "paused"))).toEqual(["paused", "planned"]);
  await fleet.must("PATCH", `/plans/${plan.id}`, { maxBytesPerSecond: "8MB" });
  await fleet.startOrchestrator({ worker: true });
  await plan.ask("resume", (now) => states(now).join() === "ready,ready" && now.state === "ready");
  for (const { id } of plan.moves)
    expect((await fleet.must("GET", `/moves/${id}`)).options.maxBytesPerSecond).toBe("8388608");
  expect(await owners(fleet, "app")).toEqual(["pg1", "pg1", "pg1"]);

  const switched = await plan.ask("cutover", "switched");
  expect(switched.progress).toMatchObject({ moves: 2, switched: 2, finished: 0, bytes });
  expect(await owners(fleet, "app")).toEqual(["pg1", "pg3", "pg2"]);
  expect([await stale.refusal("start"), await plan.refusal("cancel")]).toEqual([
    "map-changed",
    "wrong-state",
  ]);

  await plan.ask("rollback", "rolled-back");
  expect(await owners(fleet, "app")).toEqual(["pg1", "pg1", "pg1"]);
  for (const node of fleet.nodes) expect(await leftovers(node)).toEqual([]);
});

test("every move is checked before any starts, and the plan stops at a later failure until it is resumed", async () => {
  const unlogged = (id, how) => fleet.node("pg1").query(`alter table faulty_${id}.items set ${how}`);
  await createSchemas(fleet, "faulty", ["pg1", "pg1", "pg1"]);
  await unlogged(1, "unlogged");
  const plan = await propose(fleet, { ...listed("faulty", "pg2", "pg2", "pg3"), movesPerNode: 1, retain: 0 });
  const [{ code }] = plan.findings;
  expect(code).toMatch(/unlogged/);
  expect(await plan.refusal("start")).toBe(code);
  expect(await fleet.must("GET", "/moves?keyspace=faulty")).toEqual([]);

  await unlogged(1, "logged");
  const hold = await fleet.must("POST", "/holds", { keyspace: "faulty", reason: "a test", ttlMs: 120_000 });
  await plan.ask("start");
  await unlogged(1, "unlogged");
  await fleet.must("DELETE", `/holds/${hold.id}`);
  const failed = await plan.reach("failed");
  expect([failed.error.code, ...states(failed)]).toEqual([code, "done", "planned", "planned"]);

  await unlogged(1, "logged");
  const again = await fleet.must("POST", "/holds", { keyspace: "faulty", reason: "a test", ttlMs: 120_000 });
  await plan.ask("resume", ({ progress }) => progress.started === 2);
  await fleet.must("POST", `/moves/${plan.moves[1].id}/cancel`);
  expect((await plan.reach("failed")).error.code).toBe("move-abandoned");
  await plan.ask("resume", ({ progress }) => progress.started === 3);
  expect(states(await plan.ask("cancel", "cancelled"))).toEqual(["done", "cancelled", "cancelled"]);
  await fleet.must("DELETE", `/holds/${again.id}`);
  expect(await owners(fleet, "faulty")).toEqual(["pg2", "pg1", "pg1"]);
});

test("a plan starts no move outside its window, and cancelling a drain gives the node back", async () => {
  const plan = await propose(fleet, {
    keyspace: "app",
    goal: "drain",
    node: "pg1",
    window: hoursFromNow(2, 3),
  });
  const waiting = await plan.ask("start", ({ waitingFor }) => waitingFor?.includes("window"));
  expect(waiting.progress).toMatchObject({ moves: 2, started: 0 });
  expect(await fleet.must("GET", "/reservations")).toMatchObject([{ node: "pg1", kind: "drained" }]);
  await plan.ask("cancel", "cancelled");
  expect(await fleet.must("GET", "/reservations")).toEqual([]);
});

test("a move that fails stops its plan until it is resumed, and none goes to a node that was drained meanwhile", async () => {
  await createSchemas(fleet, "broken", ["pg1", "pg1"]);
  const plan = await propose(fleet, { ...listed("broken", "pg2", "pg3"), movesPerNode: 1, retain: 0 });
  const hold = await fleet.must("POST", "/holds", { keyspace: "broken", reason: "a test", ttlMs: 120_000 });
  await plan.ask("start", ({ moves }) => ["verify", "cutover"].includes(moves[0].phase));
  await fleet.node("pg1").query("create unlogged table broken_0.scratch ()");
  await fleet.must("DELETE", `/holds/${hold.id}`);
  const failed = await plan.reach("failed");
  expect(states(failed)).toEqual(["failed", "planned"]);
  expect(failed.error.message).toContain(plan.moves[0].id);
  const { warnings } = await propose(fleet, { keyspace: "broken", goal: "drain", node: "pg2" });
  expect(warnings.map(({ code }) => code)).toContain("shards-arriving");

  await (await propose(fleet, { keyspace: "app", goal: "drain", node: "pg3" })).ask("start", "done");
  await fleet.node("pg1").query("drop table broken_0.scratch");
  const stopped = await plan.ask("resume", "failed");
  expect([stopped.error.code, ...states(stopped)]).toEqual(["node-reserved", "done", "planned"]);

  await fleet.must("DELETE", "/reservations/pg3");
  await plan.ask("resume", "done");
  expect(await owners(fleet, "broken")).toEqual(["pg2", "pg3"]);
});

test("a plan that has used up a server's slots says so, and goes on after cleanup", async () => {
  await using server = await startPostgres({ settings: { ...QUIET, max_replication_slots: 2 } });
  const tight = await fleet.addNode({ name: "tight", server });
  await createSchemas(fleet, "slots", ["pg1", "pg2"]);
  const { output } = await fleet.cli("plan", "moves", "slots", "--move", "0-1:tight", "--start");
  expect(output).toContain("slots-run-out");
  const [{ id }] = await fleet.must("GET", "/plans?keyspace=slots");
  const waiting = await follow(fleet, id).reach((now) =>
    now.waitingFor?.includes(`reshard plan cleanup ${id}`),
  );
  expect(states(waiting)).toEqual(["switched", "planned"]);

  const watched = await fleet.cli("plan", "cleanup", id, "--yes", "--watch");
  expect(watched).toMatchObject({ code: 0, output: expect.stringContaining("done: 2 of 2 moves switched") });
  expect(await tight.query("select count(*)::integer from slots_0.items, slots_1.items")).toEqual([
    { count: 10_000 },
  ]);
});

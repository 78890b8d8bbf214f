import { audit, until, withSession } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Hosts, startHosts } from "../failover/hosts.ts";
import { countOf, writeWal } from "../support/stage.ts";

let hosts: Hosts;
beforeAll(async () => {
  hosts = await startHosts();
});
afterAll(() => hosts?.[Symbol.asyncDispose]());

const set = (move, brakes) => hosts.fleet.must("PATCH", `/moves/${move.id}`, brakes);
const heldBy = (move, brake) => move.reach(({ progress }) => progress?.throttled?.brake === brake);
/** About 10 MB more to copy, which at the lowest rate takes longer than any test may. */
const fatten = ({ accounts }) =>
  hosts.source.node.query(`alter table ${accounts} add padding text; alter table ${accounts} alter padding set storage plain;
    update ${accounts} set padding = repeat('x', 5000)`);

test("each brake holds a running move, says why, and lets go when it is changed, in cleanup too", async () => {
  const { fleet, source, target } = hosts;
  await using app = await hosts.openBank("rows", { accounts: 1000 });
  await fatten(app);
  await target.follow();
  // Each shard has about 8 MB, and both are read.
  const slowly = { keyspace: app.keyspace, maxBytesPerSecond: "64kB" };
  const one = { shards: [0], to: "pg2" };
  for (const { estimate } of [
    await fleet.must("POST", "/moves", { ...slowly, ...one, dryRun: true }),
    await fleet.must("POST", "/plans", { ...slowly, moves: [one] }),
  ])
    expect(estimate.seconds).toBeGreaterThan(200);
  const started = performance.now();
  const move = await app.move({ maxBytesPerSecond: "64kB", connections: 1 });
  expect((await heldBy(move, "maxBytesPerSecond")).progress.throttled.reason).toContain("64.0 kB a second");
  const { progress } = await move.reach((now) => Number(now.progress.bytes) > 100_000);
  expect(Number(progress.bytes)).toBeLessThan(65_536 * (1 + (performance.now() - started) / 1000));

  await fleet.must("PATCH", "/nodes/pg2", { capacity: "1MB" });
  expect((await heldBy(move, "minFreeSpace")).progress.throttled.reason).toContain("pg2");
  const another = await fleet.api("POST", "/moves", {
    keyspace: app.keyspace,
    shards: [1],
    to: "pg2",
    dryRun: true,
  });
  expect(another.body.findings.map(({ code }) => code)).toContain("no-room");

  await target.standby.stop();
  await writeWal(target.node, 1);
  await set(move, { maxReplicaLag: "100ms", minFreeSpace: null });
  expect((await heldBy(move, "maxReplicaLag")).progress.throttled.reason).toContain("standby spare of pg2");
  const { code, output } = await fleet.cli(
    "move",
    "set",
    move.id,
    "--max-bytes-per-second",
    "off",
    "--connections",
    "3",
  );
  expect({ code, output }).toEqual({ code: 0, output: expect.stringMatching(/bytes per second +off/) });
  expect((await heldBy(move, "maxReplicaLag")).options).toMatchObject({
    maxBytesPerSecond: null,
    connections: 3,
    maxReplicaLagMs: 100,
  });
  expect(await countOf(target.node, app.accounts)).toBeLessThan(1000);
  expect((await move.read()).phase).toBe("copy");

  await target.dropStandby();
  await move.reach("switched");
  await set(move, { maxBytesPerSecond: "64kB" });
  await move.ask("cleanup");
  expect((await heldBy(move, "maxBytesPerSecond")).phase).toBe("cleanup");
  await set(move, { maxBytesPerSecond: null });
  expect((await move.reach("done")).verification.mismatches).toEqual([]);
  expect(await countOf(source.node, app.accounts)).toBe(1000);
  expect((await audit(app.bank)).problems).toEqual([]);
  await fleet.must("PATCH", "/nodes/pg2", { capacity: null });

  const refusals = [{ connections: 1 }, { connections: 0 }, { maxBytesPerSecond: "fast" }, { to: "pg1" }];
  const answers = await Promise.all(refusals.map((body) => fleet.api("PATCH", `/moves/${move.id}`, body)));
  expect(answers.map(({ status }) => status)).toEqual([409, 400, 400, 400]);
});

test("a held copy lets go of its WAL, and waits for another's slot that is being read", async () => {
  const { source, target } = hosts;
  await using app = await hosts.openBank("schemas", { accounts: 2000, shards: 1 });
  await fatten(app);
  const move = await app.move({ maxBytesPerSecond: "64kB", maxRetainedWal: "16MB" });
  await heldBy(move, "maxBytesPerSecond");
  await using workload = await app.load();
  const retained =
    "pg_replication_slots where not temporary and pg_current_wal_lsn() - restart_lsn < 4 * 1024 * 1024";
  for (let written = 0; written < 24; written += 6) {
    await writeWal(source.node, 6);
    await until(() => countOf(source.node, retained), { what: "the slot to advance" });
  }
  await workload.stop();

  // A standby whose WAL receiver is stopped keeps its slot active.
  await target.follow();
  const receiver = await until(() =>
    withSession(
      target.standby.url,
      async (client) =>
        (await client.query("select pid from pg_stat_wal_receiver where status = 'streaming'")).rows[0]?.pid,
    ),
  );
  process.kill(receiver, "SIGSTOP");
  try {
    await set(move, { maxReplicaLag: null });
    await writeWal(target.node, 20);
    expect((await heldBy(move, "maxRetainedWal")).progress.throttled.reason).toContain("slot spare on pg2");
  } finally {
    process.kill(receiver, "SIGCONT");
  }
  await set(move, { maxBytesPerSecond: null, maxRetainedWal: "1GB" });
  await move.reach("switched");
  expect(await move.events("slot-lost", "slot-dropped")).toEqual([]);
  expect((await move.ask("cleanup", "done")).verification.mismatches).toEqual([]);
  expect((await audit(app.bank)).problems).toEqual([]);
});

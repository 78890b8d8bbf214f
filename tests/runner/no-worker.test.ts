import { openControl } from "@reshard/control";
import { installNode, moveNames } from "@reshard/node";
import { withClient } from "@reshard/postgres";
import { startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";

// No worker runs. Each test holds a lease just long enough to leave what a dead worker would.
const fleet = await startFleet({ worker: false });
const [pg1, pg2] = fleet.nodes;
const control = await openControl({
  databaseUrl: fleet.control.url,
  secretKey: fleet.env.RESHARD_SECRET_KEY,
});
afterAll(async () => {
  await control.close();
  await fleet[Symbol.asyncDispose]();
});

await pg1.query("create schema s0; create schema s1; create schema s2");
await fleet.must("POST", "/keyspaces", {
  name: "app",
  layout: { kind: "schemas", pattern: "s%d" },
  routing: { kind: "hash", hash: "murmur3", shards: 3 },
});

async function takeNewMove(shard, options = {}, prepare = async (_id) => {}) {
  const { id } = await fleet.must("POST", "/moves", {
    keyspace: "app",
    shards: [shard],
    to: "pg2",
    ...options,
  });
  await withClient(pg2, installNode);
  await prepare(id);
  return { id, lease: await control.moves.take(id) };
}

const owner = async (shard) => (await fleet.must("GET", "/keyspaces/app/map")).shards[shard];
const eventOf = (id, kind) =>
  until(async () => (await fleet.must("GET", `/moves/${id}/events`)).find((event) => event.kind === kind));

test("a cutover that did not commit is settled, and its worker shut out", async () => {
  const { id, lease } = await takeNewMove(0);
  await lease.beginCutover("forward");
  await lease.release();

  expect((await eventOf(id, "settled")).message).toContain("not committed");
  expect(await owner(0)).toEqual({ id: 0, node: "pg1", epoch: 1 });
  await expect(pg1.query("select reshard.check_attempt($1, 1)", [id])).rejects.toThrow(/attempt/);
  expect((await fleet.must("POST", `/moves/${id}/cancel`)).goal).toBe("cancel");
});

test("a cutover that committed is published, even for a failed move", async () => {
  const { id, lease } = await takeNewMove(1);
  await lease.beginCutover("forward");
  await pg1.query("update reshard.ownership set owned = false, owner = 'pg2', epoch = 2 where shard = 1");
  await pg2.query("insert into reshard.ownership values ('app', 1, 's1', true, 'pg2', 2)");
  await lease.fail({ code: "trouble", message: "It went wrong", hint: "Repair it." });

  await eventOf(id, "settled");
  expect(await fleet.must("GET", `/moves/${id}`)).toMatchObject({ state: "switched", error: null });
  expect(await owner(1)).toEqual({ id: 1, node: "pg2", epoch: 2 });
});

test("a paused move's slot is dropped when it holds too much WAL", async () => {
  const slotOf = (id) => moveNames(id).stream("forward");
  // Once the move is taken, other files' WAL could have the slot dropped while it is still being made.
  const { id, lease } = await takeNewMove(2, { maxRetainedWal: "1MB" }, (id) =>
    pg1.query("select pg_create_logical_replication_slot($1, 'pgoutput')", [slotOf(id)]),
  );
  const slot = slotOf(id);
  await fleet.must("POST", `/moves/${id}/pause`);
  await lease.suspend();
  await pg1.query("select pg_logical_emit_message(true, 'filler', repeat('x', 2000000))");

  expect((await eventOf(id, "slot-dropped")).message).toContain(slot);
  expect(await pg1.query("select from pg_replication_slots where slot_name = $1", [slot])).toEqual([]);
});

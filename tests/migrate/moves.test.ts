import { audit, createBank, sharedNodes, startFleet, startProxy, startWorkload } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { barrier, cutOver, migrate, start, waitForRun } from "./support.ts";

const proxy = await startProxy(sharedNodes()[1]);
const fleet = await startFleet({ nodes: 1 });
afterAll(async () => {
  await fleet[Symbol.asyncDispose]();
  await proxy[Symbol.asyncDispose]();
});
const pg1 = fleet.node("pg1");
const pg2 = await fleet.addNode({ server: sharedNodes()[1], rewriteUrl: proxy.rewriteUrl });

const bump = "update accounts set bumps = bumps + 1";
/** Each counts once in `bumps`, so one that is missed or doubled shows. */
const sources = {
  "1_copy.sql": `alter table accounts add bumps int; update accounts set bumps = 1;
    alter table accounts alter bumps set not null`,
  "2_ready.sql": bump,
  "3_retained.sql": `${bump}; alter table appends add note text; create index concurrently on appends (write)`,
};
const upTo = (count) => Object.fromEntries(Object.entries(sources).slice(0, count));

/** Each shard's values of `bumps` on its owner. */
async function bumpsOf(bank) {
  const { shards } = await bank.map();
  return Promise.all(
    bank.shards.map(async ({ id, schema, accountsAfter }) => {
      const sql = `select array_agg(distinct bumps) as bumps from ${schema}.accounts where id - $1 between 1 and $2`;
      return (await fleet.node(shards[id].node).query(sql, [accountsAfter, bank.accounts]))[0].bumps;
    }),
  );
}

test.each([
  ["schemas", "a schema", [pg1]],
  ["rows", "rows for a node that serves others", [pg1, pg2]],
  ["rows", "rows for a new node", [pg1]],
])(
  "%s: a move of %s keeps the migrations made while it copies, is ready and is retained",
  async (layout, _, nodes) => {
    const keyspace = `${layout}${nodes.length}`;
    const bank = await createBank(fleet, { keyspace, layout, nodes, accounts: 50 });
    await using workload = await startWorkload(bank, { routed: 1, direct: 1, paceMs: 20 });

    const [reached, migrated] = [Promise.withResolvers(), Promise.withResolvers()];
    const before = () => {
      reached.resolve();
      return migrated.promise;
    };
    void proxy.on(/copy [^;]*transfers/i, { before });
    const { id } = await fleet.must("POST", "/moves", {
      keyspace,
      shards: [0],
      to: "pg2",
      cutover: "manual",
    });
    await reached.promise;
    await migrate(fleet, keyspace, upTo(1)).finally(migrated.resolve);
    await fleet.waitForMove(id, "ready");

    await migrate(fleet, keyspace, upTo(2));
    await cutOver(fleet, id);
    expect(await bumpsOf(bank)).toEqual([[2], [2]]);

    await migrate(fleet, keyspace, upTo(3));
    await workload.advance(2);
    await fleet.must("POST", `/moves/${id}/rollback`);
    const move = await fleet.waitForMove(id, "rolled-back");
    await workload.advance(2);
    await workload.stop();

    expect((await migrate(fleet, keyspace, sources)).progress.total).toBe(0);
    expect(await bumpsOf(bank)).toEqual([[3], [3]]);
    expect(move.verification).toMatchObject({ ok: true, repaired: false });
    expect(await fleet.must("GET", `/keyspaces/${keyspace}/drift`)).toMatchObject({
      inStep: true,
      objects: [],
    });
    expect(bank.journal.errors()).toEqual({});
    expect((await audit(bank)).problems).toEqual([]);
  },
);

test("no cutover runs while a migration is under way on another shard", async () => {
  const bank = await createBank(fleet, { keyspace: "held", accounts: 5 });
  const { id } = await fleet.must("POST", "/moves", {
    keyspace: "held",
    shards: [1],
    to: "pg2",
    cutover: "manual",
  });
  await fleet.waitForMove(id, "ready");
  await using stop = await barrier(pg1);
  const sql = `${stop.sql}; ${sources["1_copy.sql"]}`;
  const run = await start(fleet, "held", { "1.sql": sql }, { lockTimeoutMs: 20 });
  await waitForRun(fleet, run, ({ progress }) => progress?.waitingFor);
  await fleet.must("POST", `/moves/${id}/cutover`);
  await fleet.waitForMove(id, ({ progress }) => progress?.waitingFor?.includes(run.id));
  await stop.lift();
  expect((await waitForRun(fleet, run)).state).toBe("done");
  await fleet.waitForMove(id, "switched");
  expect(await bumpsOf(bank)).toEqual([[1], [1]]);
});

test("a migration whose COMMIT got no reply is not applied again, nor by a control database that never saw it", async () => {
  const bank = await createBank(fleet, { keyspace: "lost", nodes: [pg2], accounts: 5 });
  const lost = proxy.on("commit\0", { following: "bumps + 1", dropReply: true });
  await migrate(fleet, "lost", upTo(2));
  await lost;

  const { name, layout, routing } = await fleet.must("GET", "/keyspaces/lost");
  await fleet.control.query("delete from reshard_control.keyspaces where name = 'lost'");
  await fleet.must("POST", "/keyspaces", { name, layout, routing });
  expect((await migrate(fleet, "lost", upTo(2))).progress.total).toBe(0);
  expect(await bumpsOf(bank)).toEqual([[2], [2]]);
});

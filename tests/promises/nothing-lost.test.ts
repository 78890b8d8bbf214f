import { audit, createBank, leftovers, startFleet, startWorkload } from "@reshard/testkit";
import { describe, expect, test } from "vitest";

describe.each(["postgres", "redis"])("with the queue on %s", (queue) => {
  test("a move under load switches, rolls back, switches again and cleans up, and loses no write", async () => {
    await using fleet = await startFleet({ queue });
    const bank = await createBank(fleet, { shards: 3 });
    await using workload = await startWorkload(bank);
    const owners = async () => (await bank.map()).shards.map(({ node, epoch }) => `${node}@${epoch}`);
    // A handover that overruns its budget is finished by the next attempt, which has no pause to report.
    const request = { keyspace: "bank", shards: [0, 2], to: "pg2", maxPauseMs: 10_000 };
    const start = () => fleet.must("POST", "/moves", request);

    await workload.advance();
    const first = await start();
    const switched = await fleet.waitForMove(first.id, "switched");
    expect(switched).toMatchObject({
      phase: "retain",
      error: null,
      verification: { ok: true, mismatches: [] },
    });
    expect(switched.pauseMs).toBeGreaterThan(0);
    expect(await owners()).toEqual(["pg2@2", "pg1@1", "pg2@2"]);

    await workload.advance();
    await fleet.must("POST", `/moves/${first.id}/rollback`);
    expect((await fleet.waitForMove(first.id, "rolled-back")).verification.mismatches).toEqual([]);
    expect(await owners()).toEqual(["pg1@3", "pg1@1", "pg1@3"]);

    await workload.advance();
    const second = await start();
    await fleet.waitForMove(second.id, "switched");
    await workload.advance();
    await fleet.must("POST", `/moves/${second.id}/cleanup`);
    await fleet.waitForMove(second.id, "done");
    await workload.advance();
    await workload.stop();

    expect(await owners()).toEqual(["pg2@4", "pg1@1", "pg2@4"]);
    expect((await audit(bank)).problems).toEqual([]);
    expect(bank.journal.errors()).toEqual({});
    for (const node of fleet.nodes) expect(await leftovers(node)).toEqual([]);
    expect(await fleet.must("GET", `/moves/${second.id}/ledger`)).toEqual([]);
  });
});

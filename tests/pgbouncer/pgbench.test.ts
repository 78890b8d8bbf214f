import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { findPostgres, makeScratch, run, sharedNodes, startChild, startFleet, until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { addKeyspace, startBouncer } from "./rig.ts";

const ACCOUNTS = 1000;

test("pgbench runs through two PgBouncers across 10 moves and 10 rollbacks, and no transaction fails", async () => {
  await using stack = new AsyncDisposableStack();
  const fleet = stack.use(await startFleet({ nodes: [sharedNodes()[0], sharedNodes()[0]] }));
  const scratch = stack.use(makeScratch("pgbench"));
  const pgbench = join((await findPostgres()).bin, "pgbench");
  await addKeyspace(fleet, "bench");
  const bouncers = [await startBouncer(stack, fleet, "bench"), await startBouncer(stack, fleet, "bench")];
  await Promise.all(bouncers.map((bouncer) => bouncer.sidecar()));
  const envOf = (bouncer) => {
    const { hostname, port, username, password } = new URL(bouncer.url);
    return { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password, PGDATABASE: "bench_0" };
  };
  // The least scale has 100,000 accounts, which only make each move longer.
  await run(pgbench, ["--initialize", "--init-steps=tp"], { env: envOf(bouncers[0]) });
  await bouncers[0].ask(
    0,
    `insert into pgbench_branches values (1, 0);
     insert into pgbench_tellers select generate_series(1, 10), 1, 0;
     insert into pgbench_accounts select generate_series(1, ${ACCOUNTS}), 1, 0`,
  );
  const script = join(scratch.path, "tpcb.sql");
  writeFileSync(script, (await run(pgbench, ["--show-script=tpcb-like"])).replace("100000", ACCOUNTS));

  const styles = [["--protocol=extended"], ["--connect"]];
  const runs = [];
  for (const [index, bouncer] of bouncers.entries()) {
    const args = [
      "--no-vacuum",
      "--client=3",
      "--rate=40",
      "--time=3600",
      `--file=${script}`,
      ...styles[index],
    ];
    const child = await startChild(pgbench, args, {
      env: envOf(bouncer),
      logFile: join(scratch.path, `${index}`),
    });
    stack.defer(() => child.stop("SIGKILL"));
    runs.push(child);
  }

  const history = async (node) =>
    (await fleet.node(node).query("select count(*)::int from bench_a.pgbench_history"))[0].count;
  async function seeWritesOn(node) {
    const before = await history(node);
    await until(async () => {
      for (const child of runs) expect(child.logs()).not.toMatch(/error|abort/i);
      return (await history(node)) > before + 3;
    });
  }
  await seeWritesOn("pg1");
  for (let round = 0; round < 10; round++) {
    const { id } = await fleet.must("POST", "/moves", {
      keyspace: "bench",
      shards: [0],
      to: "pg2",
      maxPauseMs: 5000,
    });
    await fleet.waitForMove(id, "switched");
    await seeWritesOn("pg2");
    await fleet.must("POST", `/moves/${id}/rollback`);
    await fleet.waitForMove(id, "rolled-back");
    await seeWritesOn("pg1");
  }

  let processed = 0;
  for (const child of runs) {
    // This is how pgbench learns that its time is up.
    child.signal("SIGALRM");
    expect((await child.exited).code, child.logs()).toBe(0);
    expect(child.logs()).toMatch(/number of failed transactions: 0 /);
    const count = Number(/actually processed: (\d+)/.exec(child.logs())[1]);
    expect(count).toBeGreaterThan(0);
    processed += count;
  }
  const [sums] = await fleet.node("pg1").query(`select
    (select sum(abalance) from bench_a.pgbench_accounts) as accounts,
    (select sum(tbalance) from bench_a.pgbench_tellers) as tellers,
    (select sum(bbalance) from bench_a.pgbench_branches) as branches,
    (select sum(delta) from bench_a.pgbench_history) as history`);
  expect(sums).toEqual({
    accounts: sums.history,
    tellers: sums.history,
    branches: sums.history,
    history: sums.history,
  });
  expect(await history("pg1")).toBe(processed);
  for (const bouncer of bouncers) {
    expect(bouncer.logs()).toContain("PAUSE 'bench_0'");
    expect(bouncer.logs()).not.toContain("PAUSE 'bench_1'");
  }
});

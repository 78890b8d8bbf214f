import { QUIET, startFleet, startPostgres, startProxy, until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { createShard, startMove } from "../support/shard.ts";

/** Its vacuum takes minutes. */
const table = (name) => `
  create table ${name} (id integer primary key, padding text)
    with (fillfactor = 10, autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
  insert into ${name} select n, repeat('x', 500) from generate_series(1, 3000) n;`;

test("a cutover does not wait for an autovacuum that goes from table to table", async () => {
  await using server = await startPostgres({ settings: { ...QUIET, autovacuum_max_workers: 1 } });
  await using proxy = await startProxy(server);
  await using fleet = await startFleet({ nodes: 1 });
  const target = await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl });
  const { schema, keyspace } = await createShard(
    fleet,
    fleet.node("pg1"),
    ["a", "b", "c"].map(table).join(""),
  );
  const move = await startMove(fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  // The sessions report their inserts when they end.
  await move.ask("pause", "paused");
  await move.ask("resume", "ready");
  const configure = async (...settings) => {
    for (const setting of settings) await target.query(`alter system set ${setting}`);
    await target.query("select pg_reload_conf()");
  };
  await configure("autovacuum = on", "autovacuum_naptime = 1");
  const vacuuming = `select from pg_stat_activity where query like 'autovacuum:% ${schema}.%'`;
  await until(async () => (await target.query(vacuuming)).length > 0);
  // The worker that has started goes on through its list.
  await configure("autovacuum_naptime = 3600");

  // So that the worker has its next table before the move looks again.
  proxy.delay(10);
  await move.ask("cutover", "switched");
  expect(server.logs()).toContain("canceling autovacuum task");
});

import { audit, until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { startHosts } from "./hosts.ts";

test("a move says that it waits for a synchronous standby that is down, and cuts over once that is back", async () => {
  await using hosts = await startHosts();
  const { source, target } = hosts;
  await using app = await hosts.openBank("schemas");
  for (const host of [source, target]) {
    await host.follow();
    await host.node.query("alter system set synchronous_standby_names = 'walreceiver'");
    await host.node.query("select pg_reload_conf()");
    await until(
      async () => (await host.node.query("select from pg_stat_replication where sync_state = 'sync'")).length,
    );
  }
  await target.standby.stop();
  const move = await app.move();
  await move.waitsFor("a synchronous standby");
  await target.standby.start();
  await using workload = await app.load();
  await move.reach("switched");
  await workload.advance(3);
  await move.ask("rollback", "rolled-back");
  await workload.stop();
  expect((await audit(app.bank)).problems).toEqual([]);
});

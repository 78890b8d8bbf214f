import {
  createBank,
  QUIET,
  startFleet,
  startPostgres,
  startProxy,
  startWorkload,
  until,
  withSession,
} from "@reshard/testkit";
import { startMove, uniqueName } from "../support/shard.ts";

const settings = { ...QUIET, shared_buffers: "16MB", wal_retrieve_retry_interval: "100ms" };
const ask = (server, sql) => withSession(server.url, async (client) => (await client.query(sql)).rows);

/** A node on a server of its own, behind a proxy, that can get a streaming standby and fail over to it. */
async function openSite(servers: AsyncDisposableStack, fleet, name: string) {
  const first = servers.use(await startPostgres({ settings }));
  const proxy = servers.use(await startProxy(first));
  const site = {
    node: await fleet.addNode({ name, server: first, rewriteUrl: proxy.rewriteUrl }),
    proxy,
    primary: first,
    standby: undefined,
    async follow() {
      const standbyOf = { server: site.primary, slot: "spare" };
      site.standby = servers.use(await startPostgres({ settings, standbyOf }));
    },
    /** The standby gets all that is committed now, and nothing after. */
    async cutOffStandby() {
      const [{ lsn }] = await ask(site.primary, "select pg_current_wal_flush_lsn() as lsn");
      const reached = `select from pg_replication_slots where slot_name = 'spare' and restart_lsn >= '${lsn}'`;
      await until(async () => (await ask(site.primary, reached)).length);
      await site.standby.stop();
    },
    /** The primary crashes, and the standby takes over, by default at the same address. */
    async failOver({ port = site.primary.port } = {}) {
      await site.primary.stop({ immediate: true });
      await site.standby.stop();
      await site.standby.start({ port });
      await ask(site.standby, "select pg_promote()");
      [site.primary, site.standby] = [site.standby, undefined];
    },
    async dropStandby() {
      await site.standby.stop({ immediate: true });
      const drop =
        "select pg_drop_replication_slot('spare') from pg_replication_slots where slot_name = 'spare' and not active";
      await until(async () => (await ask(site.primary, drop)).length);
    },
    async settled() {
      const [{ timeline }] = await ask(
        site.primary,
        "select ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int as timeline",
      );
      const look = () => fleet.must("GET", `/nodes/${name}`);
      await until(() => look().then((node) => node.settled && node.timeline === timeline), {
        intervalMs: 100,
      });
    },
  };
  return site;
}

export async function startSites() {
  await using stack = new AsyncDisposableStack();
  const servers = stack.use(new AsyncDisposableStack());
  const fleet = stack.use(await startFleet({ nodes: 0 }));
  const source = await openSite(servers, fleet, "pg1");
  const target = await openSite(servers, fleet, "pg2");

  async function openBank(layout, options = {}) {
    const keyspace = uniqueName("bank");
    const bank = await createBank(fleet, { keyspace, layout, accounts: 100, ...options });
    const load = () => startWorkload(bank, { paceMs: 20, shards: [0], routed: 1, direct: 1 });
    return {
      bank,
      keyspace,
      accounts: `${bank.shards[0].schema}.accounts`,
      load,
      /** Some writes to the moving shard, all answered by the time that this returns. */
      async write() {
        await using workload = await load();
        await workload.advance(5);
      },
      move: (request = {}) => startMove(fleet, keyspace, { maxPauseMs: 5000, ...request }),
      [Symbol.asyncDispose]: async () => void (await fleet.api("DELETE", `/keyspaces/${keyspace}`)),
    };
  }
  const owned = stack.move();
  return { fleet, source, target, openBank, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

export type Sites = Awaited<ReturnType<typeof startSites>>;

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
async function startHost(servers: AsyncDisposableStack, fleet, name: string) {
  const first = servers.use(await startPostgres({ settings }));
  const proxy = servers.use(await startProxy(first));
  const host = {
    node: await fleet.addNode({ name, server: first, rewriteUrl: proxy.rewriteUrl }),
    proxy,
    primary: first,
    standby: undefined,
    async follow() {
      const standbyOf = { server: host.primary, slot: "spare" };
      host.standby = servers.use(await startPostgres({ settings, standbyOf }));
    },
    /** The standby gets all that is committed now, and nothing after. */
    async cutOffStandby() {
      const [{ lsn }] = await ask(host.primary, "select pg_current_wal_flush_lsn() as lsn");
      const reached = `select from pg_replication_slots where slot_name = 'spare' and restart_lsn >= '${lsn}'`;
      await until(async () => (await ask(host.primary, reached)).length);
      await host.standby.stop();
    },
    /** The primary crashes, and the standby takes over, by default at the same address. */
    async failOver({ port = host.primary.port } = {}) {
      await host.primary.stop({ immediate: true });
      await host.standby.stop();
      await host.standby.start({ port });
      await ask(host.standby, "select pg_promote()");
      [host.primary, host.standby] = [host.standby, undefined];
    },
    async dropStandby() {
      await host.standby.stop({ immediate: true });
      const drop =
        "select pg_drop_replication_slot('spare') from pg_replication_slots where slot_name = 'spare' and not active";
      await until(async () => (await ask(host.primary, drop)).length);
    },
    async settled() {
      const [{ timeline }] = await ask(
        host.primary,
        "select ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int as timeline",
      );
      const poll = () => fleet.must("GET", `/nodes/${name}`);
      await until(() => poll().then((node) => node.settled && node.timeline === timeline), {
        intervalMs: 100,
      });
    },
  };
  return host;
}

export async function startHosts() {
  await using stack = new AsyncDisposableStack();
  const servers = stack.use(new AsyncDisposableStack());
  const fleet = stack.use(await startFleet({ nodes: 0 }));
  const source = await startHost(servers, fleet, "pg1");
  const target = await startHost(servers, fleet, "pg2");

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

export type Hosts = Awaited<ReturnType<typeof startHosts>>;

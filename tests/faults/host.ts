import {
  type FaultyProxy,
  type PostgresOptions,
  type PostgresServer,
  startPostgres,
  until,
  withSession,
} from "@reshard/testkit";

const STANDBY = "spare";
const CURRENT = `
  select from pg_stat_replication
  where application_name = '${STANDBY}' and sync_state = 'sync' and flush_lsn >= $1`;

/** A server, and the proxy through which reshard reaches it. The workload connects directly. */
export class Host {
  /** The primary. */
  server: PostgresServer;
  readonly proxy: FaultyProxy;
  /** What the primaries before it logged. */
  formerLogs = "";
  readonly #servers: AsyncDisposableStack;
  readonly #settings: PostgresOptions["settings"];
  #standby: PostgresServer | undefined;

  constructor(
    server: PostgresServer,
    proxy: FaultyProxy,
    servers: AsyncDisposableStack,
    settings: PostgresOptions["settings"],
  ) {
    this.server = server;
    this.proxy = proxy;
    this.#servers = servers;
    this.#settings = settings;
  }

  /** Resolves once a synchronous standby has every acknowledged commit, as it will from then on. */
  async addStandby(): Promise<void> {
    if (this.#standby) return;
    // A standby's cluster_name is its application_name. "*" would take a logical WAL sender for a standby.
    const settings = { ...this.#settings, cluster_name: STANDBY, wal_retrieve_retry_interval: "100ms" };
    const standbyOf = { server: this.server, slot: STANDBY };
    this.#standby = this.#servers.use(await startPostgres({ settings, standbyOf }));
    await withSession(this.server.url, async (client) => {
      await client.query(`alter system set synchronous_standby_names = '${STANDBY}'`);
      await client.query("select pg_reload_conf()");
      // Commits start to wait when the checkpointer has read the setting.
      await client.query("checkpoint");
      const { rows } = await client.query("select pg_current_wal_flush_lsn() as lsn");
      await until(async () => (await client.query(CURRENT, [rows[0].lsn])).rowCount, {
        what: "the standby to be synchronous",
      });
    });
  }

  /** Puts the standby at the address of the primary, which must be down, and promotes it. */
  async promote(): Promise<void> {
    const [former, standby] = [this.server, this.#standby as PostgresServer];
    await standby.stop({ immediate: true });
    await standby.start({ port: former.port });
    await withSession(standby.url, (client) => client.query("select pg_promote()"));
    [this.server, this.#standby] = [standby, undefined];
    this.formerLogs += former.logs();
    await former[Symbol.asyncDispose]();
  }
}

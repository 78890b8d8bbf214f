import { setTimeout as sleep } from "node:timers/promises";
import { append, type Bank, type BankShard, openPool } from "@reshard/sandbox";
import pg from "pg";

export interface OwnerWatch extends AsyncDisposable {
  /** How often one node accepted a write and another was asked meanwhile. */
  readonly probes: number;
  /** Each time that both accepted. */
  problems: string[];
  stop(): Promise<void>;
}

const PROBE_EVERY_MS = 15;

/** Leaves the write's transaction open. */
function accepts(client: pg.ClientBase, { settings }: BankShard): Promise<boolean> {
  return client
    .query(`begin; ${settings}; set local lock_timeout = 10`)
    .then(() => append(client, "probe"))
    .then(
      () => true,
      (error) => (error instanceof pg.DatabaseError ? false : Promise.reject(error)),
    );
}

/**
 * Looks for an instant with two owners, as a client would find it: while one node holds an accepted write
 * uncommitted, it offers the same to another. Both are rolled back.
 */
export function watchOwners(bank: Bank): OwnerWatch {
  const nodes = bank.fleet.nodes.map(({ name, url }) => ({ name, pool: openPool(url, { max: 1 }) }));
  const pairs = nodes.flatMap((one) => nodes.filter((other) => other !== one).map((other) => [one, other]));
  const problems: string[] = [];
  let [probes, running] = [0, true];

  async function probe(shard: BankShard, pair: typeof nodes) {
    const clients: pg.PoolClient[] = [];
    let broken = true;
    try {
      for (const { pool } of pair) clients.push(await pool.connect());
      const [first, second] = clients as [pg.PoolClient, pg.PoolClient];
      const asked = await accepts(first, shard);
      const both = asked && (await accepts(second, shard));
      // The first ROLLBACK also shows that its transaction was open all along.
      await Promise.all([first.query("rollback"), asked && second.query("rollback")]);
      if (asked) probes++;
      if (both)
        problems.push(`twoOwners: shard ${shard.id} on ${pair.map(({ name }) => name).join(" and ")}`);
      broken = false;
    } finally {
      for (const client of clients) client.release(broken);
    }
  }

  async function watch() {
    for (let turn = 0; running; turn++) {
      const shard = bank.shards[turn % bank.shards.length] as BankShard;
      // A node that is down accepts nothing.
      for (const pair of pairs) await probe(shard, pair).catch(() => {});
      await sleep(PROBE_EVERY_MS);
    }
    await Promise.all(nodes.map(({ pool }) => pool.end()));
  }

  const watching = watch();
  const stop = () => {
    running = false;
    return watching;
  };
  return {
    get probes() {
      return probes;
    },
    problems,
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

import { setTimeout as sleep } from "node:timers/promises";
import { createRouter } from "@reshard/router";
import type pg from "pg";
import { openPool } from "../postgres.ts";
import type { Bank, BankShard } from "./bank.ts";

export type Isolation = "read committed" | "serializable";
export type Session = Pick<pg.ClientBase, "query">;

/** A way to run a transaction on a shard's owner. */
export interface Transport extends AsyncDisposable {
  transaction<T>(shard: BankShard, isolation: Isolation, work: (session: Session) => Promise<T>): Promise<T>;
}

export async function throughRouter(
  { fleet, keyspace, sharesTables }: Bank,
  deadlineMs: number,
  create = createRouter,
): Promise<Transport> {
  const router = await create({
    url: fleet.url,
    token: fleet.readToken,
    keyspace,
    deadlineMs,
    connection({ name }) {
      const { username, password } = new URL(fleet.node(name).url);
      return { user: decodeURIComponent(username), password: decodeURIComponent(password) };
    },
  });
  return {
    transaction({ key, settings }, isolation, work) {
      // The router sets the search path only where a shard is a schema.
      const use = (session: Session) =>
        sharesTables ? session.query(settings).then(() => work(session)) : work(session);
      return router.transaction(key, use, { isolation });
    },
    [Symbol.asyncDispose]: () => router.close(),
  };
}

/** Plain `pg`, as an application without the router: it learns of a move only from the refusal's detail. */
export async function directly(bank: Bank, deadlineMs: number): Promise<Transport> {
  const owners = new Map((await bank.map()).shards.map(({ id, node }) => [id, node]));
  const pools = new Map<string, pg.Pool>();

  function connect(node: string): Promise<pg.PoolClient> {
    const pool =
      pools.get(node) ?? openPool(bank.fleet.node(node).url, { connectionTimeoutMillis: deadlineMs });
    pools.set(node, pool);
    return pool.connect();
  }

  const once: Transport["transaction"] = async ({ id, settings }, isolation, work) => {
    const client = await connect(owners.get(id) as string);
    let broken: Error | undefined;
    try {
      await client.query(`begin isolation level ${isolation}; ${settings}`);
      const result = await work(client);
      await client.query("commit");
      return result;
    } catch (error) {
      await client.query("rollback").catch((failure) => {
        broken = failure;
      });
      throw error;
    } finally {
      client.release(broken);
    }
  };

  return {
    async transaction(shard, isolation, work) {
      const deadline = performance.now() + deadlineMs;
      for (let refusals = 0; ; refusals++) {
        try {
          return await once(shard, isolation, work);
        } catch (error) {
          const { code, detail = "{}" } = error as pg.DatabaseError;
          if (code !== "RS001" || performance.now() > deadline) throw error;
          owners.set(shard.id, JSON.parse(detail).owner ?? owners.get(shard.id));
          // Until the new owner is opened, each of the two nodes names the other.
          if (refusals > 0) await sleep(Math.min(refusals, 20));
        }
      }
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([...pools.values()].map((pool) => pool.end()));
    },
  };
}

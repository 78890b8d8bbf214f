import { setTimeout as sleep } from "node:timers/promises";
import { shardOf } from "@reshard/shardmap";
import { type Fleet, until } from "@reshard/testkit";
import { expect } from "vitest";
import { open } from "../router/open.ts";
import { startMove, uniqueName } from "../support/shard.ts";

const NO_TABLE = "42P01";

/** A keyspace of the rows layout, with a keyed table and one that follows it, empty on each of its nodes. */
export async function createApp(fleet: Fleet, type: string, routing, { policy = false, ...more } = {}) {
  const name = uniqueName("app");
  for (const node of more.nodes?.map(fleet.node) ?? fleet.nodes) {
    await node.query(`create schema ${name};
      create table ${name}.orders (id uuid primary key default gen_random_uuid(), tenant ${type});
      create table ${name}.lines (id uuid primary key default gen_random_uuid(), parent uuid references ${name}.orders)`);
  }
  const tables = { [`${name}.orders`]: "tenant", [`${name}.lines`]: { via: `${name}.orders` } };
  const request = { name, layout: { kind: "rows", tables, policy }, routing, ...more };
  const insert = `with o as (insert into ${name}.orders (tenant) values ($1) returning id)
    insert into ${name}.lines (parent) select id from o`;
  const app = {
    name,
    insert,
    request,
    register: () => fleet.must("POST", "/keyspaces", request),
    map: (query = "") => fleet.must("GET", `/keyspaces/${name}/map${query}`),
    change: (change, query = "") => fleet.must("POST", `/keyspaces/${name}/routing${query}`, change),
    refusal: async (change, query = "") =>
      (await fleet.api("POST", `/keyspaces/${name}/routing${query}`, change)).body.code,
    async move(shards: number[], to: string) {
      await (await startMove(fleet, name, { shards, to, retain: 0 })).reach("done");
    },
    /** Writes a row of the key on every node, and gives those that took it. */
    async acceptingNodes(key) {
      const tries = fleet.nodes.map((node) =>
        node.query(insert, [key]).then(
          () => node.name,
          (error) => (["RS001", NO_TABLE].includes(error.code) ? [] : Promise.reject(error)),
        ),
      );
      return (await Promise.all(tries)).flat();
    },
    /** Each key is taken by the one node that the map gives it. */
    async expectFenced(keys) {
      const { routing, layout, shards } = await app.map();
      for (const key of keys) {
        expect(await app.acceptingNodes(key), `key ${key}`).toEqual([
          shards[shardOf(routing, key, layout.keyTypes)].node,
        ]);
      }
    },
  };
  return app;
}

export type App = Awaited<ReturnType<typeof createApp>>;

/** A router client for each key, which adds a row and checks that it reads all that it has added. */
export async function startLoad(fleet: Fleet, app: App, keys) {
  const router = await open(fleet, app.name, { max: 3 });
  const written = keys.map(() => 0);
  const faults: string[] = [];
  let running = true;
  const count = `select count(*)::int as n from ${app.name}.orders o join ${app.name}.lines on parent = o.id where tenant = $1`;
  const clients = keys.map(async (key, i) => {
    const isolation = i % 2 ? "repeatable read" : "read committed";
    while (running && faults.length === 0) {
      try {
        await router.transaction(key, (client) => client.query(app.insert, [key]), { isolation });
        written[i]++;
        const [{ n }] = (await router.query(key, count, [key])).rows;
        if (n !== written[i]) faults.push(`key ${key} has ${n} rows of ${written[i]}`);
      } catch (error) {
        faults.push(`key ${key}: ${error.code} ${error.message}`);
      }
      await sleep(15);
    }
  });
  return {
    /** Waits until every client has been round twice more. */
    async advance() {
      const from = [...written];
      await until(() => faults.length > 0 || written.every((n, i) => n >= from[i] + 2));
      expect(faults).toEqual([]);
    },
    async [Symbol.asyncDispose]() {
      running = false;
      await Promise.all(clients);
      await router.close();
    },
  };
}

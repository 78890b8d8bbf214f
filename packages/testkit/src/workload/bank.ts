import { readFileSync } from "node:fs";
import { type Layout, type Routing, type ShardMap, schemaOf, shardOf } from "@reshard/shardmap";
import pg from "pg";
import type { Fleet } from "../fleet/fleet.ts";
import type { FleetNode } from "../fleet/node.ts";
import { Journal } from "./journal.ts";

export const OPENING_BALANCE = 1000;

export interface BankOptions {
  keyspace?: string;
  shards?: number;
  /** In each shard. */
  accounts?: number;
  /** The nodes that the shards start on, in turn. By default the fleet's first. */
  nodes?: FleetNode[];
}

export interface BankShard {
  id: number;
  /** Quoted for SQL. */
  schema: string;
  /** A key that routes to this shard. */
  key: string;
}

export interface Bank {
  fleet: Fleet;
  keyspace: string;
  accounts: number;
  shards: BankShard[];
  /** What the clients of all its workloads were told. */
  journal: Journal;
  map(): Promise<ShardMap>;
}

function keyOf(routing: Routing, shard: number): string {
  let customer = 0;
  while (shardOf(routing, `customer-${customer}`) !== shard) customer++;
  return `customer-${customer}`;
}

/** Makes a schema of accounts for each shard, and registers them as a keyspace. */
export async function createBank(fleet: Fleet, options: BankOptions = {}): Promise<Bank> {
  const { keyspace = "bank", shards: count = 2, accounts = 1000, nodes = fleet.nodes.slice(0, 1) } = options;
  const ids = Array.from({ length: count }, (_, id) => id);
  const layout: Layout = { kind: "schemas", names: ids.map((id) => `${keyspace}_${id}`) };
  const routing: Routing = { kind: "hash", hash: "murmur3", shards: count };
  const shards = ids.map((id) => ({
    id,
    schema: pg.escapeIdentifier(schemaOf(layout, id)),
    key: keyOf(routing, id),
  }));

  const tables = readFileSync(new URL("bank.sql", import.meta.url), "utf8");
  await Promise.all(
    shards.map(({ id, schema }) =>
      (nodes[id % nodes.length] as FleetNode).query(`
        create schema ${schema};
        set local search_path = ${schema};
        ${tables}
        insert into accounts select generate_series(1, ${accounts}), ${OPENING_BALANCE};
        analyze accounts`),
    ),
  );
  await fleet.must("POST", "/keyspaces", { name: keyspace, layout, routing });
  const map = () => fleet.must("GET", `/keyspaces/${keyspace}/map`);
  return { fleet, keyspace, accounts, shards, journal: new Journal(), map };
}

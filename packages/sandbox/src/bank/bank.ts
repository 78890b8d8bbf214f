import { readFileSync } from "node:fs";
import { ApiClient } from "@reshard/contract/client";
import { type Layout, type Routing, type ShardMap, shardOf, traitsOf } from "@reshard/shardmap";
import pg from "pg";
import type { DeployedNode, Deployment } from "../deployment.ts";
import { Journal } from "./journal.ts";

export const OPENING_BALANCE = 1000;

export interface BankOptions {
  keyspace?: string;
  /** A schema for each shard (the default), or shared tables with a tenant for each shard. */
  layout?: Layout["kind"];
  shards?: number;
  /** In each shard. */
  accounts?: number;
  /** The nodes that the shards start on, in turn. By default the fleet's first. */
  nodes?: DeployedNode[];
}

export interface BankShard {
  id: number;
  /** Quoted for SQL. */
  schema: string;
  /** A key that routes to this shard. */
  key: string;
  /** Its accounts' ids come after this one. */
  accountsAfter: number;
  /** Makes a transaction's unqualified tables, and their new rows, this shard's. */
  settings: string;
}

export interface Bank<Fleet extends Deployment = Deployment> {
  fleet: Fleet;
  keyspace: string;
  layout: Layout["kind"];
  /** Each shard is one tenant's rows in the same tables. */
  sharesTables: boolean;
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

const TABLES = readFileSync(new URL("bank.sql", import.meta.url), "utf8");
const TENANTS = readFileSync(new URL("bank-rows.sql", import.meta.url), "utf8");

function layoutOf(kind: Layout["kind"], keyspace: string, ids: number[]): Layout {
  const tables = {
    [`${keyspace}.accounts`]: "tenant",
    [`${keyspace}.appends`]: "tenant",
    [`${keyspace}.transfers`]: { via: `${keyspace}.accounts`, columns: ["payer"] },
  };
  switch (kind) {
    case "schemas":
      return { kind, names: ids.map((id) => `${keyspace}_${id}`) };
    case "rows":
      return { kind, tables, reference: [`${keyspace}.currencies`] };
  }
}

/** Makes accounts for each shard, and registers them as a keyspace. */
export async function createBank<Fleet extends Deployment>(
  fleet: Fleet,
  options: BankOptions = {},
): Promise<Bank<Fleet>> {
  const { keyspace = "bank", shards: count = 2, accounts = 1000, nodes = fleet.nodes.slice(0, 1) } = options;
  const ids = Array.from({ length: count }, (_, id) => id);
  const layout = layoutOf(options.layout ?? "schemas", keyspace, ids);
  const shared = traitsOf(layout).sharesTables;
  const routing: Routing = { kind: "hash", hash: "murmur3", shards: count };
  const shards = ids.map((id) => {
    const schema = pg.escapeIdentifier(traitsOf(layout).schemaOf(id) ?? keyspace);
    const key = keyOf(routing, id);
    const settings = `set local search_path = ${schema}${shared ? `; set local bank.tenant = '${key}'` : ""}`;
    return { id, schema, key, accountsAfter: shared ? id * accounts : 0, settings };
  });

  const tables = TABLES + (shared ? TENANTS : "");
  const open = ({ id, schema, settings, accountsAfter }: BankShard) => `
    ${shared && id >= nodes.length ? settings : `create schema ${schema}; ${settings}; ${tables}`};
    insert into accounts select ${accountsAfter} + generate_series(1, ${accounts}), ${OPENING_BALANCE};
    analyze accounts;`;
  const placed = Map.groupBy(shards, ({ id }) => nodes[id % nodes.length] as DeployedNode);
  await Promise.all([...placed].map(([node, own]) => node.query(own.map(open).join(""))));
  const placement = shared && {
    nodes: [...placed.keys()].map(({ name }) => name),
    placement: "round-robin" as const,
  };
  // Made for each request, as the fleet's URL changes when its orchestrator is replaced.
  const api = () => new ApiClient({ url: fleet.url, token: fleet.token });
  await api().call("POST /keyspaces", { body: { name: keyspace, layout, routing, ...placement } });
  const map = () => api().call("GET /keyspaces/:name/map", { name: keyspace });
  return {
    fleet,
    keyspace,
    layout: layout.kind,
    sharesTables: shared,
    accounts,
    shards,
    journal: new Journal(),
    map,
  };
}

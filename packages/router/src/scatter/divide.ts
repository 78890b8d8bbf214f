import {
  groupBy,
  KEY_SEPARATOR,
  keyTypesOf,
  ReshardError,
  type RowsLayout,
  type ShardKey,
  saltedKeys,
  traitsOf,
} from "@reshard/shardmap";
import pg from "pg";
import { keyParts, type Locator } from "../core/locator.ts";
import type { Topology } from "../core/topology.ts";
import { type Source, usualKey } from "./source.ts";

/** What one query reads: a schema, or in the `rows` layout some shards of one node. */
export interface Part {
  /** Two parts with one id have the same rows, wherever those are by then. */
  id: string;
  shards: number[];
  /** Whether the query sees all that its node owns, so that the node must own these shards and no others. */
  exactly: boolean;
  values: unknown[];
}

export interface Division {
  /** A FROM item named `q`. */
  from: string;
  /** The columns that `from` needs the application's query to have. */
  key: string[];
  /** The parts, by what the router knows now. There is at least one. */
  parts(): Part[];
}

export function divideAll(topology: Topology, { text, values, key }: Source): Division {
  const parts = () =>
    group(
      topology,
      topology.map.shards.map(({ id }) => id),
    ).map((part) => ({ ...part, exactly: true, values }));
  const { layout, keyspace } = topology.map;
  switch (layout.kind) {
    case "schemas":
      return { from: `${text} q`, key: [], parts };
    case "rows":
      return { ...ownedRows(keyspace, layout, { text, key }), parts };
  }
}

/** While a shard moves, its rows are on two nodes. This keeps those that the node owns. */
function ownedRows(keyspace: string, layout: RowsLayout, { text, key }: Pick<Source, "text" | "key">) {
  const columns = key ?? usualKey(layout);
  if (layout.keyTypes && layout.keyTypes.length !== columns.length) {
    const message = `key names ${columns.length} columns, and the keyspace's has ${layout.keyTypes.length}`;
    throw new ReshardError("invalid-options", message, "Name each column of the shard key, in order.");
  }
  const name = pg.escapeLiteral(keyspace);
  const keyText = columns
    .map((column) => `keyed.${pg.escapeIdentifier(column)}`)
    .map((value, i) => (layout.keyTypes?.[i] === "time" ? `round(extract(epoch from ${value}), 6)` : value))
    .map((value) => `coalesce(${value}::text collate "C", '')`)
    .join(` || '${KEY_SEPARATOR}' || `);
  const owned = `not (select reshard.has_copies(${name})) or reshard.owns(${name}, ${keyText})`;
  return { from: `(select * from ${text} keyed where ${owned}) q`, key: columns };
}

/** Needs no filter, as a node is asked only for keys that it owns. */
export function divideKeys(
  topology: Topology,
  locator: Locator,
  keys: readonly ShardKey[],
  source: Source,
): Division {
  if (!Array.isArray(keys))
    throw new ReshardError("invalid-key", "scatterKeys needs a list of keys", "Pass the keys in an array.");

  function parts(): Part[] {
    const { routing, layout } = topology.map;
    const types = keyTypesOf(layout);
    const stored = keys.flatMap((key) => saltedKeys(routing, key, types));
    const located = stored.map((key) => ({ shard: locator.shardOf(key), columns: keyParts(key, types) }));
    const distinct = new Map(located.map((key) => [JSON.stringify(key), key]));
    const byShard = groupBy(distinct.values(), ({ shard }) => shard);
    const width = types?.length ?? located[0]?.columns.length ?? 1;
    // With no keys, PostgreSQL still says what a count or a sum of nothing is.
    return group(topology, byShard.size > 0 ? [...byShard.keys()] : [0]).map((part) => {
      const own = part.shards.flatMap((shard) => byShard.get(shard) ?? []);
      const arrays = Array.from({ length: width }, (_, i) => own.map(({ columns }) => columns[i]));
      return { ...part, exactly: false, values: [...arrays, ...source.values] };
    });
  }
  return { from: `${source.text} q`, key: [], parts };
}

function group(topology: Topology, shards: number[]): Pick<Part, "id" | "shards">[] {
  const shared = traitsOf(topology.map.layout).sharesTables;
  const groups = groupBy(shards, (shard) => (shared && topology.placementOf(shard)?.node) || shard);
  return [...groups.values()].map((shards) => ({ id: `${topology.generation}:${shards}`, shards }));
}

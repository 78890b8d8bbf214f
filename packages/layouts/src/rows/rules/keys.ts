import type { RowsKeyspace } from "@reshard/node";
import { atLength } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { rows } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import type { Rule, RuleChange, ShardMap } from "@reshard/shardmap";
import {
  canonicalText,
  directoryEntries,
  keyedRouting,
  keyTypesOf,
  ReshardError,
  shardOf,
  subKeys,
  timeText,
} from "@reshard/shardmap";
import type { Fleet } from "../../layout.ts";
import type { ClassedTable } from "../tables/classes.ts";
import { isRoot, isSharded } from "../tables/classes.ts";
import { keyText } from "../tables/expressions.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import { rangePosition, shardOfText } from "../tables/rule.ts";
import type { Sharding } from "../tables/sharding.ts";
import { readSharding } from "../tables/sharding.ts";

/** Each table's keys, with how many rows they have. */
function keysSql(tables: ClassedTable[], wanted: (key: string) => string): string {
  const each = tables.filter(isRoot).map((table) => {
    const key = keyText(table, rowAt("t"));
    return `select ${key} as key, count(*) as size from ${fromItem(table)} t where ${wanted(key)} group by 1`;
  });
  return each.join(" union all ") || "select '' as key, 0 as size where false";
}

const isKeyed = (table: ClassedTable) => table.class.kind === "keyed";

/** The bound that parts the keyed tables' rows in a range most evenly. There is none with fewer than two keys. */
export async function findMedian(
  client: Queryable,
  { tables }: Sharding,
  rule: Rule<"range">,
  shard: number,
) {
  const keys = keysSql(tables.filter(isKeyed), (key) => `${shardOfText(rule, key)} = ${shard}`);
  const [median] = await rows<{ place: string | Buffer }>(
    client,
    `select place from (
       select place, sum(size) over (order by place) - size as below, sum(size) over () as total
       from (select ${rangePosition(rule, "key")} as place, sum(size) as size from (${keys}) keys group by 1) places) sums
     where below > 0 order by abs(2 * below - total), place limit 1`,
  );
  return median && (rule.type === "time" ? timeText(BigInt(String(median.place))) : String(median.place));
}

/** The keys whose rows a client finds only because the rule lists them. */
function listedKeys({ routing }: ShardMap): { own: string[]; salted: string[] } {
  const closed = routing.kind === "directory" && routing.default === undefined;
  return {
    own: closed ? directoryEntries(routing).map(([key]) => key) : [],
    salted: (keyedRouting(routing).salts ?? []).flatMap(subKeys),
  };
}

/** The keys whose rows no client would find after the change. */
export function abandonedKeys(map: ShardMap, next: ShardMap): string[] {
  const [before, after] = [listedKeys(map), listedKeys(next)];
  return (["own", "salted"] as const).flatMap((kind) => {
    const kept = new Set(after[kind]);
    return before[kind].filter((key) => !kept.has(key));
  });
}

/** Those of the keys that have a row on any node. */
export async function findUsedKeys(
  keyspace: RowsKeyspace,
  { shards }: ShardMap,
  keys: string[],
  fleet: Fleet,
) {
  if (keys.length === 0) return [];
  const reads = [...new Set(shards.map(({ node }) => node))].map(async (node) =>
    atLength(await fleet.nodes.address(node), async (client) => {
      const { tables } = await readSharding(client, keyspace);
      // A child row has its parent's key, unless its foreign key is NULL.
      const used = keysSql(
        tables.filter(keys.includes("") ? isSharded : isKeyed),
        (key) => `${key} in (select unnest($1::text[]))`,
      );
      return rows<{ key: string }>(client, `select distinct key from (${used}) keys`, [keys]);
    }),
  );
  return [...new Set((await Promise.all(reads)).flat().map(({ key }) => key))];
}

/** The changes that bring back keys which got a row while `change` was taking them out of `map`. */
export function restoring(map: ShardMap, change: RuleChange, used: string[]): RuleChange[] {
  if (used.length === 0) return [];
  if (change.kind === "salt" || change.kind === "unsalt") {
    const key = canonicalText(change.key, keyTypesOf(map.layout));
    const { salts = [] } = keyedRouting(map.routing);
    return salts.filter((salt) => salt.key === key).map((salt) => ({ kind: "salt", ...salt }));
  }
  const byShard = Map.groupBy(used, (key) => shardOf(map.routing, key));
  return [...byShard].map(([shard, keys]) => ({ kind: "add-keys", shard, keys }));
}

export function keyInUse(keys: string[]): ReshardError {
  const some = keys.slice(0, 5).map((key) => JSON.stringify(key));
  return new ReshardError(
    "key-in-use",
    `These keys have rows, and stay in the routing: ${some.join(", ")}${keys.length > 5 ? ", …" : ""}`,
    "Delete their rows, or give the rows another key, and ask again.",
  );
}

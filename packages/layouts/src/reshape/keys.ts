import { type Queryable, rows } from "@reshard/postgres";
import { type Rule, timeText } from "@reshard/shardmap";
import { keyText, rowAt } from "../rows/expressions.ts";
import { fromItem } from "../rows/foreign-keys.ts";
import { rangePosition, shardOfText } from "../rows/rule.ts";
import { type ClassedTable, isRoot, isSharded, type Sharding } from "../rows/sharding.ts";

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

/** Those of the keys that have a row on this node. */
export async function findUsedKeys(
  client: Queryable,
  { tables }: Sharding,
  keys: string[],
): Promise<string[]> {
  // A row that follows a parent has the parent's key, unless its foreign key is NULL.
  const holders = tables.filter(keys.includes("") ? isSharded : isKeyed);
  const used = keysSql(holders, (key) => `${key} in (select unnest($1::text[]))`);
  return (await rows<{ key: string }>(client, `select distinct key from (${used}) keys`, [keys])).map(
    ({ key }) => key,
  );
}

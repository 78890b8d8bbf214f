import type { Queryable } from "@reshard/postgres";
import { rows, transaction } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import type { Inspection } from "@reshard/shardmap";
import { shardCount, shardOf } from "@reshard/shardmap";
import type { ClassedTable } from "../tables/classes.ts";
import { decidingColumns, labelOf } from "../tables/classes.ts";
import { keyText } from "../tables/expressions.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import type { Sharding } from "../tables/sharding.ts";
import { shardedRoots } from "../tables/sharding.ts";

export type Spread = Inspection["spread"];
type Weight = Spread["shards"][number];

const BIGGEST = 10;
const FETCH = 10_000;

type Total = Weight & { key: string | null; place: number | null; nullKeys: string };

function totalsSql(table: ClassedTable, place: number): string {
  const row = rowAt("t");
  const bytes = table.columns.map(({ name }) => `coalesce(pg_column_size(${row(name)}), 0)::bigint`);
  const keyless = decidingColumns(table).map((name) => `${row(name)} is null`);
  return `select ${place} as place, ${keyText(table, row)} as key, count(*) as rows, sum(${bytes.join(" + ")}) as bytes,
    count(*) filter (where ${keyless.join(" or ")}) as nulls from ${fromItem(table)} t group by 2`;
}

/** The server sums up each tenant, and they are hashed here as they stream by, as the database may not have the hash. */
export async function measureSpread(
  client: Queryable,
  { keyspace: { routing }, tables }: Sharding,
): Promise<Spread> {
  const sharded = shardedRoots({ tables });
  const shards = Array.from({ length: shardCount(routing) }, () => ({ rows: 0n, bytes: 0n }));
  const byTable = sharded.map((table) => ({ table: labelOf(table), rows: "0", bytes: "0", nullKeys: "0" }));
  let biggest: Spread["biggest"] = [];
  let tenants = 0n;

  function count(batch: Total[]): void {
    for (const { key, place, nullKeys, ...weight } of batch) {
      if (place !== null) Object.assign(byTable[place] ?? {}, weight, { nullKeys });
      if (key === null) continue;
      const shard = shardOf(routing, key);
      const sum = shards[shard] as (typeof shards)[number];
      sum.rows += BigInt(weight.rows);
      sum.bytes += BigInt(weight.bytes);
      tenants++;
      biggest.push({ key, shard, ...weight });
    }
    biggest = biggest.sort((a, b) => Number(b.bytes) - Number(a.bytes)).slice(0, BIGGEST);
  }

  if (sharded.length > 0) {
    await transaction(client, async () => {
      await client.query(`declare totals no scroll cursor for
        select key, place, sum(rows)::text as rows, sum(bytes)::text as bytes, sum(nulls)::text as "nullKeys"
        from (${sharded.map(totalsSql).join(" union all ")}) each group by grouping sets (key, place)`);
      for (let size = FETCH; size === FETCH; ) {
        const batch = await rows<Total>(client, `fetch ${FETCH} from totals`);
        count(batch);
        size = batch.length;
      }
    });
  }
  const total = (field: keyof Weight) =>
    String(byTable.reduce((sum, table) => sum + BigInt(table[field]), 0n));
  return {
    rows: total("rows"),
    bytes: total("bytes"),
    tenants: String(tenants),
    shards: shards.map(({ rows, bytes }) => ({ rows: String(rows), bytes: String(bytes) })),
    biggest,
    tables: byTable,
  };
}

import { IS_USER_SCHEMA, type Queryable, readTables, rows, transaction } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import {
  type Finding,
  finding,
  type Inspection,
  type InspectionRequest,
  ReshardError,
  shardCount,
  shardOf,
} from "@reshard/shardmap";
import { checkShape } from "../../check/shape.ts";
import { divide, roomOf } from "../sequences/blocks.ts";
import { readSequenceStates } from "../sequences/index.ts";
import { type ClassedTable, decidingColumns, isTravelling, labelOf } from "../tables/classes.ts";
import { describeCrossing, findCrossingRows, looseKeys } from "../tables/crossings.ts";
import { keyText } from "../tables/expressions.ts";
import { checkSharding, findLooseUniques } from "../tables/fit.ts";
import { fromItem, readForeignKeys } from "../tables/foreign-keys.ts";
import { readSharding, type Sharding, shardedRoots } from "../tables/sharding.ts";
import { type Catalog, draftLayout } from "./draft.ts";

/** Drafts a layout and says what sharding by it would break. It makes the session read-only. */
export async function inspect(client: Queryable, request: InspectionRequest): Promise<Inspection> {
  const { name, key, routing } = request;
  await client.query("set default_transaction_read_only = on");
  const { layout, guesses } = draftLayout(await readCatalog(client, request.schemas), key);
  if (Object.keys(layout.tables).length === 0) {
    throw new ReshardError("unknown-column", `No table has the key (${key.join(", ")})`);
  }

  const sharding = await readSharding(client, { name, layout, routing });
  const sequences = (await readSequenceStates(client, sharding)).filter(({ shared }) => shared);
  const uniques = await findLooseUniques(client, sharding);
  const spread = await measureSpread(client, sharding);
  return {
    draft: { name, layout, routing },
    guesses,
    findings: [
      ...checkSharding(sharding),
      ...checkShape(sharding.tables.filter(isTravelling), []),
      ...sequences.map((sequence) => divide([sequence, sequence])).filter((outcome) => "code" in outcome),
    ],
    warnings: [...uniques.map(({ warning }) => warning), ...judgeSpread(spread)],
    looseForeignKeys: await findLooseForeignKeys(client, sharding),
    sequences: sequences.map((sequence) => ({ name: sequence.name, room: String(roomOf(sequence)) })),
    spread,
  };
}

async function readCatalog(client: Queryable, wanted: string[] | undefined): Promise<Catalog> {
  const found = await rows<{ name: string }>(
    client,
    `select nspname as name from pg_namespace where ${IS_USER_SCHEMA}`,
  );
  const present = found.map(({ name }) => name);
  const unknown = wanted?.find((name) => !present.includes(name));
  if (unknown !== undefined) {
    throw new ReshardError("unknown-schema", `There is no schema ${unknown} to inspect`);
  }
  const tables = await readTables(client, wanted ?? present);
  const required = await rows<{ oid: number; columns: string[] }>(
    client,
    `select attrelid as oid, array_agg(attname::text) as columns from pg_attribute
     where attrelid = any($1::oid[]) and attnotnull group by 1`,
    [tables.map(({ oid }) => oid)],
  );
  return {
    tables,
    foreignKeys: await readForeignKeys(client, tables),
    required: new Map(required.map(({ oid, columns }) => [oid, columns])),
  };
}

async function findLooseForeignKeys(
  client: Queryable,
  sharding: Sharding,
): Promise<Inspection["looseForeignKeys"]> {
  const found: Inspection["looseForeignKeys"] = [];
  for (const loose of looseKeys(sharding)) {
    const { name, child, parent } = loose.key;
    const crossingRows = (await findCrossingRows(client, loose)).map((row) => describeCrossing(loose, row));
    found.push({ name, from: labelOf(child), to: labelOf(parent), crossingRows });
  }
  return found;
}

/** A tenant with more than this share of the bytes keeps even four nodes from being balanced. */
const DOMINANT_SHARE = 0.25;

function judgeSpread({ tables, biggest: [first], bytes }: Spread): Finding[] {
  const warnings = tables
    .filter(({ nullKeys }) => nullKeys !== "0")
    .map(({ table, nullKeys }) =>
      finding(
        "null-keys",
        table,
        `${nullKeys} rows of ${table} have a NULL key, which counts as the empty text.`,
      ),
    );
  const share = Number(first?.bytes) / Number(bytes);
  if (!first || !(share > DOMINANT_SHARE)) return warnings;
  const message = `Key ${JSON.stringify(first.key)} has ${Math.round(share * 100)}% of the data, and one key's rows are never split.`;
  return [...warnings, finding("dominant-key", first.key, message)];
}

type Spread = Inspection["spread"];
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
async function measureSpread(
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

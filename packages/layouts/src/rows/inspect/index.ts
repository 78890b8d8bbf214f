import type { Queryable } from "@reshard/postgres";
import { IS_USER_SCHEMA, readTables, rows } from "@reshard/postgres";
import type { Finding, Inspection, InspectionRequest } from "@reshard/shardmap";
import { ReshardError } from "@reshard/shardmap";
import { checkShape } from "../../check/shape.ts";
import { divide, roomOf } from "../sequences/blocks.ts";
import { readSequenceStates } from "../sequences/states.ts";
import { isTravelling, labelOf } from "../tables/classes.ts";
import { describeCrossing, findCrossingRows, looseKeys } from "../tables/crossings.ts";
import { checkSharding, findLooseUniques } from "../tables/fit.ts";
import { readForeignKeys } from "../tables/foreign-keys.ts";
import type { Sharding } from "../tables/sharding.ts";
import { readSharding } from "../tables/sharding.ts";
import type { Catalog } from "./draft.ts";
import { draftLayout } from "./draft.ts";
import type { Spread } from "./spread.ts";
import { measureSpread } from "./spread.ts";

/** Drafts a layout and says what sharding by it would break. It makes the session read-only. */
export async function inspect(client: Queryable, request: InspectionRequest): Promise<Inspection> {
  const { name, key, routing } = request;
  await client.query("set default_transaction_read_only = on");
  const { layout, guesses } = draftLayout(await readCatalog(client, request.schemas), key);
  if (Object.keys(layout.tables).length === 0) {
    const hint =
      "Spell the column as the catalog does, without quotes, and check the database and the schemas.";
    throw new ReshardError("unknown-column", `No table has the key (${key.join(", ")})`, hint);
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
    throw new ReshardError(
      "unknown-schema",
      `There is no schema ${unknown} to inspect`,
      "Check its spelling.",
    );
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
    .map(({ table, nullKeys }) => ({
      code: "null-keys",
      object: table,
      message: `${nullKeys} rows of ${table} have a NULL key, which counts as the empty text.`,
      hint: "They go where that key goes. If all tenants share these rows, put them in a reference table.",
    }));
  const share = Number(first?.bytes) / Number(bytes);
  if (!first || !(share > DOMINANT_SHARE)) return warnings;
  const message = `Key ${JSON.stringify(first.key)} has ${Math.round(share * 100)}% of the data, and one key's rows are never split.`;
  return [
    ...warnings,
    { code: "dominant-key", object: first.key, message, hint: "Consider a finer or a compound key." },
  ];
}

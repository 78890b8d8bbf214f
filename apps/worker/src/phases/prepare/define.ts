import {
  admitOwnersSql,
  createExtensionsSql,
  dropSchema,
  type Extension,
  findMissingExtensions,
  ident,
  literal,
  readDefinition,
  type Table,
  tableKey,
} from "@reshard/postgres";
import { build, defineOnTaker, orStartOver } from "../../build.ts";
import { confirmDisposable } from "../../layout/copies.ts";
import { fenceSql } from "../../layout/fence.ts";
import { condemn, forgetObjectsSql, readReceiver } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { confirmShape, type Shape, takerSchemas } from "../../shape.ts";
import { withdraw } from "../../stream/publication.ts";
import { compareDefinitions } from "../verify/definition.ts";
import { describe, difference, inDropOrder, type Versioned } from "./difference.ts";

interface Original {
  fingerprint: string;
  allTables: Table[];
  extensions: Extension[];
}

const DROPS_PER_TRANSACTION = 100;
/** Not so DROP DEFAULT, for one. */
const TAKES_CASCADE = /^DROP |" DROP CONSTRAINT "/;

/** Brings the taker's definition into line with the giver's, up to what has to wait for the rows. */
export async function define(leg: Leg, original: Original): Promise<Pick<Shape, "unbuilt" | "partlyBuilt">> {
  const state = await readReceiver(leg);
  if (state.builtFor === original.fingerprint && !state.condemned) {
    // A copy that has lost a table or a column would fail every attempt before it got as far as verify.
    if (leg.kind !== "retained") await compareDefinitions(leg, original);
    return { unbuilt: [], partlyBuilt: true };
  }

  const [want, recorded] = await Promise.all([readWanted(leg, original), readRecorded(leg)]);
  // The way back is set up for a finished copy, and its publication would refuse deletes from unfinished tables.
  if (leg.kind === "forward") await withdraw(leg.taker, leg.names.stream("backward"));
  const kept = await dropOutdated(leg, recorded, want, state.condemned);
  const held = new Set(kept.map((object) => object.key));
  const partlyBuilt = kept.some((object) => object.afterData);
  const missing = want.filter((object) => !held.has(object.key));
  // Attached now, a partition would get unnamed copies of its parent's indexes. Attached later, its own are adopted.
  const later = (object: Versioned) => object.afterData || (partlyBuilt && object.type === "TABLE ATTACH");

  const extensions = await leg.taker.use((client) => findMissingExtensions(client, original.extensions));
  const outside = extensions.filter(({ schema }) => !leg.schemas.includes(schema));
  if (outside.length > 0) await leg.record(leg.taker, { extension: outside.map(({ name }) => name) });
  const tables = new Map(original.allTables.map((table) => [tableKey(table), table]));
  const fence = ({ key }: Versioned) => {
    const table = tables.get(key);
    return table ? fenceSql(leg.attempt, table) : "";
  };
  await orStartOver(leg, kept.length > 0, async () => {
    const unfinished = `update reshard.streams set built_for = null where move = ${leg.id};`;
    await defineOnTaker(leg, unfinished + createExtensionsSql(extensions) + admitOwnersSql(missing));
    const now = missing.filter((object) => !later(object));
    await build(leg, now, fence);
  });
  return { unbuilt: missing.filter(later), partlyBuilt };
}

async function readWanted(leg: Leg, original: Original): Promise<Versioned[]> {
  const options = { applicationName: leg.giver.applicationName("dump"), signal: leg.signal };
  const objects = await readDefinition(leg.giver.address, leg.schemas, options);
  await confirmShape(leg, original);
  return withVersions(objects, original.allTables);
}

export function withVersions(objects: Omit<Versioned, "version">[], tables: Table[]): Versioned[] {
  const versions = new Map(
    tables.filter((table) => table.leaf).map((table) => [tableKey(table), table.version]),
  );
  return objects.map((object) => ({ ...object, version: versions.get(object.key) ?? null }));
}

export async function readRecorded({ taker, id }: Leg): Promise<Versioned[]> {
  const found = await taker.rows<{ definition: Versioned; version: string | null }>(
    `select definition, version from reshard.objects where move = ${id} order by made`,
  );
  return found.map(({ definition, version }) => ({ ...definition, version }));
}

/** Returns what is left. */
async function dropOutdated(
  leg: Leg,
  have: Versioned[],
  want: Versioned[],
  condemned: boolean,
): Promise<Versioned[]> {
  const found = difference(have, want);
  const news = have.length > 0 && !condemned && describe(have, want, found);
  if (news) await leg.lease.event("schema-changed", news);
  const doomed = condemned ? null : found.doomed;
  if (doomed?.length === 0) return have;
  await leg.taker.use((client) => confirmDisposable(leg.attempt, leg.taker, client));
  if (!doomed) {
    await startOver(leg);
    return [];
  }
  await orStartOver(leg, true, () => dropObjects(leg, doomed));
  const gone = new Set(doomed);
  return have.filter((object) => !gone.has(object));
}

/** A drop takes its dependents along, so until the last batch the records say more than is there. */
async function dropObjects(leg: Leg, doomed: Versioned[]): Promise<void> {
  const tolerant = (drop: string) =>
    `do ${literal(`begin ${drop}${TAKES_CASCADE.test(drop) ? " cascade" : ""}; exception
       when undefined_table or undefined_object or undefined_function or undefined_column then null; end`)};`;
  const drops = inDropOrder(doomed).map((object) => tolerant(object.drop));
  const condemned = (flag: boolean) =>
    `update reshard.streams set condemned = ${flag} where move = ${leg.id};`;
  while (drops.length > DROPS_PER_TRANSACTION) {
    await defineOnTaker(leg, condemned(true) + drops.splice(0, DROPS_PER_TRANSACTION).join(""));
  }
  const keys = doomed.map((object) => object.key);
  await defineOnTaker(leg, condemned(false) + drops.join("") + forgetObjectsSql(leg, keys));
}

async function startOver(leg: Leg): Promise<void> {
  await condemn(leg);
  const schemas = leg.schemas.map(takerSchemas(leg));
  for (const schema of schemas)
    await leg.taker.use((client) => dropSchema(client, schema, leg.taker.receiverGuard));
  await leg.taker.change(`
    ${schemas.map((schema) => `create schema ${ident(schema)};`).join("")}
    ${forgetObjectsSql(leg, "all")};
    update reshard.streams set condemned = false, built_for = null where move = ${leg.id}`);
}

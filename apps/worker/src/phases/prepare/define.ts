import {
  admitOwnersSql,
  createExtensionsSql,
  findMissingExtensions,
  readDefinition,
  type SchemaObject,
  type Table,
  tableKey,
} from "@reshard/postgres";
import { build, defineOnTaker, dropSql, orStartOver } from "../../build.ts";
import type { Builder } from "../../layout/layout.ts";
import { condemn, forgetObjectsSql, readReceiver, readRecorded } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { confirmShape, type Shape } from "../../shape.ts";
import { withdraw } from "../../stream/publication.ts";
import { compareDefinitions } from "../verify/definition.ts";
import { describe, difference, type Versioned } from "./difference.ts";

type Original = Pick<Shape, "fingerprint" | "subject" | "tables">;

/** Brings the taker's definition into line with the giver's, up to what has to wait for the rows. */
export async function define(
  leg: Leg,
  original: Original,
  builder: Builder,
  dumped: SchemaObject[] | null,
): Promise<Pick<Shape, "unbuilt" | "partlyBuilt">> {
  const state = await readReceiver(leg);
  if (state.builtFor === original.fingerprint && !state.condemned) {
    // A copy that has lost a table or a column would fail every attempt before it got as far as verify.
    if (leg.kind !== "retained") await compareDefinitions(leg, original);
    return { unbuilt: [], partlyBuilt: true };
  }

  const objects = dumped ?? (await dump(leg, original.subject));
  const [recorded] = await Promise.all([readRecorded(leg.taker, leg.id), confirmShape(leg, original)]);
  const want = withVersions(objects.map(builder.adapt), original.tables);
  // The way back is set up for a finished copy, and its publication would refuse deletes from unfinished tables.
  if (leg.kind === "forward") await withdraw(leg.taker, leg.names.stream("backward"));
  const kept = await dropOutdated(leg, builder, recorded, want, state.condemned);
  const held = new Set(kept.map((object) => object.key));
  const partlyBuilt = kept.some((object) => object.afterData);
  const missing = want.filter((object) => !held.has(object.key));
  // Attached now, a partition would get unnamed copies of its parent's indexes. Attached later, its own are adopted.
  const later = (object: Versioned) => object.afterData || (partlyBuilt && object.type === "TABLE ATTACH");

  const extensions = await leg.taker.use((client) => findMissingExtensions(client, builder.extensions));
  const outside = extensions.filter(
    ({ schema }) => leg.attempt.layout.sharesTables || !original.subject.schemas.includes(schema),
  );
  if (outside.length > 0) await leg.record(leg.taker, { extension: outside.map(({ name }) => name) });
  await orStartOver(leg, kept.length > 0, async () => {
    const unfinished = `update reshard.streams set built_for = null where move = ${leg.id};`;
    await defineOnTaker(leg, unfinished + createExtensionsSql(extensions) + admitOwnersSql(missing));
    const now = missing.filter((object) => !later(object));
    await build(leg, now, builder.fenceSql);
  });
  return { unbuilt: missing.filter(later), partlyBuilt };
}

/** It counts only if the fingerprint is the same before and after. */
export function dump({ giver, signal }: Leg, { schemas }: Original["subject"]): Promise<SchemaObject[]> {
  return readDefinition(giver.address, schemas, { applicationName: giver.applicationName("dump"), signal });
}

export function withVersions(objects: Omit<Versioned, "version">[], tables: Table[]): Versioned[] {
  const versions = new Map(
    tables.filter((table) => table.leaf).map((table) => [tableKey(table), table.version]),
  );
  return objects.map((object) => ({ ...object, version: versions.get(object.key) ?? null }));
}

/** Returns what is left. */
async function dropOutdated(
  leg: Leg,
  builder: Builder,
  have: Versioned[],
  want: Versioned[],
  condemned: boolean,
): Promise<Versioned[]> {
  const found = difference(have, want);
  const news = have.length > 0 && !condemned && describe(have, want, found);
  if (news) await leg.lease.event("schema-changed", news);
  const doomed = condemned ? null : found.doomed;
  if (doomed?.length === 0) return have;
  await builder.confirmDisposable();
  if (!doomed) {
    await startOver(leg, builder);
    return [];
  }
  await orStartOver(leg, true, () => dropObjects(leg, doomed));
  const gone = new Set(doomed);
  return have.filter((object) => !gone.has(object));
}

/** A drop takes its dependents along, so until the last batch the records say more than is there. */
async function dropObjects(leg: Leg, doomed: Versioned[]): Promise<void> {
  const drops = dropSql(doomed);
  const last = drops.pop() ?? "";
  const condemned = (flag: boolean) =>
    `update reshard.streams set condemned = ${flag} where move = ${leg.id};`;
  for (const batch of drops) await defineOnTaker(leg, condemned(true) + batch);
  const keys = doomed.map((object) => object.key);
  await defineOnTaker(leg, condemned(false) + last + forgetObjectsSql(leg, keys));
}

async function startOver(leg: Leg, builder: Builder): Promise<void> {
  await condemn(leg);
  await builder.clear();
  await leg.taker.change(`
    ${forgetObjectsSql(leg, "all")};
    update reshard.streams set condemned = false, built_for = null where move = ${leg.id}`);
}

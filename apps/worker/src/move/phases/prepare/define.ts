import {
  admitOwnersSql,
  createExtensionsSql,
  findMissingExtensions,
  readDefinition,
  type SchemaObject,
  type Table,
  tableKey,
} from "@reshard/postgres";
import { build, defineOnTarget, dropSql, orStartOver } from "../../build.ts";
import type { Builder } from "../../layout/layout.ts";
import { condemn, forgetObjectsSql, readReceiver, readRecorded } from "../../receiver.ts";
import type { Stream } from "../../runtime/stream.ts";
import { confirmShape, type Shape } from "../../shape.ts";
import { withdraw } from "../../stream/publication.ts";
import { compareDefinitions } from "../verify/definition.ts";
import { describe, difference, type Versioned } from "./difference.ts";

type Original = Pick<Shape, "fingerprint" | "subject" | "tables">;

/** Brings the target's definition into line with the source's, up to what has to wait for the rows. */
export async function define(
  stream: Stream,
  original: Original,
  builder: Builder,
  dumped: SchemaObject[] | null,
): Promise<Pick<Shape, "unbuilt" | "partlyBuilt">> {
  const state = await readReceiver(stream);
  if (state.builtFor === original.fingerprint && !state.condemned) {
    // A copy that has lost a table or a column would fail every attempt before it got as far as verify.
    if (stream.kind !== "retained") await compareDefinitions(stream, original);
    return { unbuilt: [], partlyBuilt: true };
  }

  const objects = dumped ?? (await dump(stream, original.subject));
  const [recorded] = await Promise.all([
    readRecorded(stream.target, stream.id),
    confirmShape(stream, original),
  ]);
  const want = withVersions(objects.map(builder.adapt), original.tables);
  // The way back is set up for a finished copy, and its publication would refuse deletes from unfinished tables.
  if (stream.kind === "forward") await withdraw(stream.target, stream.names.stream("backward"));
  const kept = await dropOutdated(stream, builder, recorded, want, state.condemned);
  const held = new Set(kept.map((object) => object.key));
  const partlyBuilt = kept.some((object) => object.afterData);
  const missing = want.filter((object) => !held.has(object.key));
  // Attached now, a partition would get unnamed copies of its parent's indexes. Attached later, its own are adopted.
  const later = (object: Versioned) => object.afterData || (partlyBuilt && object.type === "TABLE ATTACH");

  const extensions = await stream.target.use((client) => findMissingExtensions(client, builder.extensions));
  const outside = extensions.filter(
    ({ schema }) => stream.attempt.layout.sharesTables || !original.subject.schemas.includes(schema),
  );
  if (outside.length > 0) await stream.record(stream.target, { extension: outside.map(({ name }) => name) });
  await orStartOver(stream, kept.length > 0, async () => {
    const unfinished = `update reshard.streams set built_for = null where move = ${stream.id};`;
    await defineOnTarget(stream, unfinished + createExtensionsSql(extensions) + admitOwnersSql(missing));
    const now = missing.filter((object) => !later(object));
    await build(stream, now, builder.fenceSql);
  });
  return { unbuilt: missing.filter(later), partlyBuilt };
}

/** It counts only if the fingerprint is the same before and after. */
export function dump({ source, signal }: Stream, { schemas }: Original["subject"]): Promise<SchemaObject[]> {
  return readDefinition(source.address, schemas, { applicationName: source.applicationName("dump"), signal });
}

export function withVersions(objects: Omit<Versioned, "version">[], tables: Table[]): Versioned[] {
  const versions = new Map(
    tables.filter((table) => table.leaf).map((table) => [tableKey(table), table.version]),
  );
  return objects.map((object) => ({ ...object, version: versions.get(object.key) ?? null }));
}

/** Returns what is left. */
async function dropOutdated(
  stream: Stream,
  builder: Builder,
  have: Versioned[],
  want: Versioned[],
  condemned: boolean,
): Promise<Versioned[]> {
  const found = difference(have, want);
  const news = have.length > 0 && !condemned && describe(have, want, found);
  if (news) await stream.lease.event("schema-changed", news);
  const doomed = condemned ? null : found.doomed;
  if (doomed?.length === 0) return have;
  await builder.confirmDisposable();
  if (!doomed) {
    await startOver(stream, builder);
    return [];
  }
  await orStartOver(stream, true, () => dropObjects(stream, doomed));
  const gone = new Set(doomed);
  return have.filter((object) => !gone.has(object));
}

/** A drop takes its dependents along, so until the last batch the records say more than is there. */
async function dropObjects(stream: Stream, doomed: Versioned[]): Promise<void> {
  const drops = dropSql(doomed);
  const last = drops.pop() ?? "";
  const condemned = (flag: boolean) =>
    `update reshard.streams set condemned = ${flag} where move = ${stream.id};`;
  for (const batch of drops) await defineOnTarget(stream, condemned(true) + batch);
  const keys = doomed.map((object) => object.key);
  await defineOnTarget(stream, condemned(false) + last + forgetObjectsSql(stream, keys));
}

async function startOver(stream: Stream, builder: Builder): Promise<void> {
  await condemn(stream);
  await builder.clear();
  await stream.target.change(`
    ${forgetObjectsSql(stream, "all")};
    update reshard.streams set condemned = false, built_for = null where move = ${stream.id}`);
}

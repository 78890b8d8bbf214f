import { forgetObjectsSql, type RecordedObject, updateStreamSql } from "@reshard/node";
import {
  admitOwnersSql,
  createExtensionsSql,
  findMissingExtensions,
  type OutlinePart,
  readDefinition,
  readOutline,
  type SchemaObject,
  type Table,
  tableKey,
} from "@reshard/postgres";
import { MAX_NAMED_ROWS } from "../apply/writer.ts";
import { RetryableError } from "../errors.ts";
import { readCopyState, readRecorded, setState } from "../records.ts";
import {
  confirmSchema,
  type Fingerprint,
  type PreparedTables,
  type TargetBuilder,
} from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { build, defineOnTarget, dropSql, orRebuild } from "./build.ts";
import { describe, difference } from "./difference.ts";

type Original = Pick<PreparedTables, "fingerprint" | "subject" | "tables">;

/** Brings the target's definition into line with the source's, up to what has to wait for the rows. */
export async function define(
  stream: Stream,
  original: Original,
  builder: TargetBuilder,
  dumped: SchemaObject[] | null,
  beforeChange: () => Promise<unknown>,
): Promise<Pick<PreparedTables, "unbuilt" | "partlyBuilt">> {
  const state = await readCopyState(stream);
  if (state.builtFor === original.fingerprint && !state.needsRebuild) {
    // A copy that has lost a table or a column would fail every attempt before it got as far as verify.
    if (!builder.hidden) await compareDefinitions(stream, original);
    return { unbuilt: [], partlyBuilt: true };
  }

  const objects = dumped ?? (await dump(stream, original.subject));
  const [recorded] = await Promise.all([
    readRecorded(stream.target, stream.key),
    confirmSchema(stream.source, original),
  ]);
  const want = withVersions(objects.map(builder.adapt), original.tables);
  await beforeChange();
  const kept = await dropOutdated(stream, builder, recorded, want, state.needsRebuild);
  const held = new Set(kept.map((object) => object.key));
  const partlyBuilt = kept.some((object) => object.afterData);
  const missing = want.filter((object) => !held.has(object.key));
  // Attached now, a partition would get unnamed copies of its parent's indexes. Attached later, its own are adopted.
  const later = (object: RecordedObject) =>
    object.afterData || (partlyBuilt && object.type === "TABLE ATTACH");

  const extensions = await stream.target.use((client) => findMissingExtensions(client, builder.extensions));
  const outside = extensions.filter(
    ({ schema }) => builder.sharesSchemas || !original.subject.schemas.includes(schema),
  );
  if (outside.length > 0)
    await stream.target.supervisor.record(stream.target.name, { extension: outside.map(({ name }) => name) });
  await orRebuild(stream, kept.length > 0, async () => {
    const unfinished = `${updateStreamSql(stream.key, { builtFor: null })};`;
    await defineOnTarget(
      stream,
      builder,
      unfinished + createExtensionsSql(extensions) + admitOwnersSql(missing),
    );
    const now = missing.filter((object) => !later(object));
    await build(stream, builder, now, builder.fenceSql);
  });
  return { unbuilt: missing.filter(later), partlyBuilt };
}

/** Runs pg_dump. The result can be trusted only if the source's fingerprint is the same before and after. */
export function dump({ source, signal }: Stream, { schemas }: Original["subject"]): Promise<SchemaObject[]> {
  return readDefinition(source.address, schemas, { applicationName: source.applicationName("dump"), signal });
}

export function withVersions(objects: Omit<RecordedObject, "version">[], tables: Table[]): RecordedObject[] {
  const versions = new Map(
    tables.filter((table) => table.leaf).map((table) => [tableKey(table), table.version]),
  );
  return objects.map((object) => ({ ...object, version: versions.get(object.key) ?? null }));
}

/** Drops the target's objects that differ from the source's, with their dependents. Returns those that are left. */
async function dropOutdated(
  stream: Stream,
  builder: TargetBuilder,
  have: RecordedObject[],
  want: RecordedObject[],
  needsRebuild: boolean,
): Promise<RecordedObject[]> {
  const found = difference(have, want);
  const news = have.length > 0 && !needsRebuild && describe(have, want, found);
  if (news) await stream.event("schema-changed", news);
  const toDrop = needsRebuild ? null : found.toDrop;
  if (toDrop?.length === 0) return have;
  await builder.confirmDisposable();
  if (!toDrop) {
    await startOver(stream, builder);
    return [];
  }
  await orRebuild(stream, true, () => dropObjects(stream, builder, toDrop));
  const gone = new Set(toDrop);
  return have.filter((object) => !gone.has(object));
}

/** A drop takes its dependents along, so the records are wrong until the last batch. A crash before it means a rebuild. */
async function dropObjects(stream: Stream, builder: TargetBuilder, toDrop: RecordedObject[]): Promise<void> {
  const drops = dropSql(toDrop);
  const last = drops.pop() ?? "";
  const mark = (needsRebuild: boolean) => `${updateStreamSql(stream.key, { needsRebuild })};`;
  for (const batch of drops) await defineOnTarget(stream, builder, mark(true) + batch);
  const keys = toDrop.map((object) => object.key);
  await defineOnTarget(stream, builder, mark(false) + last + forgetObjectsSql(stream.key, keys));
}

async function startOver(stream: Stream, builder: TargetBuilder): Promise<void> {
  await setState(stream, { needsRebuild: true });
  await builder.clear();
  await stream.target.change(`
    ${forgetObjectsSql(stream.key, "all")};
    ${updateStreamSql(stream.key, { needsRebuild: false, builtFor: null })}`);
}

/** Equal rows are not enough: the copy must also have the same columns, indexes, constraints and triggers. */
export async function compareDefinitions(stream: Stream, prepared: Fingerprint): Promise<void> {
  const [original, copy] = await Promise.all([
    stream.source.use((client) => readOutline(client, prepared.subject.schemas, "original")),
    stream.target.use((client) => readOutline(client, prepared.subject.schemas, "copy")),
  ]);
  const differences = [...absent(original, copy, "lacks"), ...absent(copy, original, "has an extra")];
  if (differences.length === 0) return;
  await confirmSchema(stream.source, prepared);
  const mismatches = [...Map.groupBy(differences, ({ table }) => table)].map(([table, found]) => ({
    table,
    rows: 0,
    keys: found.slice(0, MAX_NAMED_ROWS).map(({ fault }) => fault),
  }));
  await stream.reportMismatches(mismatches);
  await setState(stream, { needsRebuild: true });
  const { table, fault } = differences[0] ?? {};
  const hint = `Make sure that nothing runs DDL on the copy on ${stream.target.name}, then resume.`;
  throw new RetryableError(
    "definition-differs",
    `The copy of ${table} ${fault}, so the copy is made anew.`,
    hint,
  );
}

function absent(parts: OutlinePart[], others: OutlinePart[], verb: string) {
  const present = new Set(others.map((part) => JSON.stringify(part)));
  return parts
    .filter((part) => !present.has(JSON.stringify(part)))
    .map(({ schema, relation, part }) => ({ table: `${schema}.${relation}`, fault: `${verb} ${part}` }));
}

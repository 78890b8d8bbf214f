import { forgetObjectsSql, type RecordedObject, recordObjectsSql } from "@reshard/node";
import { invalidateTables, readRecorded } from "../records.ts";
import { removeRows } from "../rows/remove.ts";
import { confirmSchema, type PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { type MovingTable, withChildren } from "../table.ts";

/** The record of a table that the move did not make, and only puts rows into. */
export function asRecord({ id, schema, name, owner, version }: MovingTable): RecordedObject {
  return {
    key: id,
    type: "TABLE",
    schema,
    name,
    owner,
    afterData: false,
    create: "",
    drop: "",
    needs: [],
    version,
  };
}

/** For a target with tables of its own: takes the move's rows out of those that have changed since they were copied. */
export async function reuse(
  stream: Stream,
  original: Pick<PreparedTables, "tables" | "subject" | "fingerprint">,
): Promise<Pick<PreparedTables, "unbuilt" | "partlyBuilt">> {
  const { target, key, brakes } = stream;
  const [recorded] = await Promise.all([readRecorded(target, key), confirmSchema(stream.source, original)]);
  const versions = new Map(recorded.map(({ key, version }) => [key, version]));
  const present = new Set(original.tables.map((table) => table.id));
  const gone = recorded.filter(({ key }) => !present.has(key)).map(({ key }) => key);
  const changed = original.tables.filter((table) => versions.get(table.id) !== table.version);
  const outdated = withChildren(original.tables, changed);
  const keys = outdated.map((table) => table.id);

  if (recorded.length > 0 && outdated.length > 0) {
    await invalidateTables(stream, keys);
    const listed = outdated.slice(0, 12).map((table) => `table ${table.label}`);
    await stream.event("schema-changed", `To copy again: ${listed.join(", ")}.`);
    const removable = outdated.filter((table) => !table.inUse);
    await removeRows(target, removable, brakes);
  }
  if (keys.length + gone.length > 0) {
    await target.change(
      `${forgetObjectsSql(stream.key, [...keys, ...gone])}; ${recordObjectsSql(stream.key, outdated.map(asRecord))}`,
    );
  }
  return { unbuilt: [], partlyBuilt: true };
}

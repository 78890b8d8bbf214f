import { recordObjectsSql } from "../../build.ts";
import { distrust, forgetObjectsSql, readRecorded } from "../../receiver.ts";
import { removeRows } from "../../rows/remove.ts";
import type { Stream } from "../../runtime/stream.ts";
import { confirmShape, type Shape } from "../../shape.ts";
import { type MovingTable, withFollowers } from "../../table.ts";
import type { Versioned } from "./difference.ts";

/** The record of a table that the move did not make, and only puts rows into. */
export function asRecord({ id, schema, name, owner, version }: MovingTable): Versioned {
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
  original: Pick<Shape, "tables" | "subject" | "fingerprint">,
): Promise<Pick<Shape, "unbuilt" | "partlyBuilt">> {
  const { attempt, target, id } = stream;
  const [recorded] = await Promise.all([readRecorded(target, id), confirmShape(stream, original)]);
  const versions = new Map(recorded.map(({ key, version }) => [key, version]));
  const present = new Set(original.tables.map((table) => table.id));
  const gone = recorded.filter(({ key }) => !present.has(key)).map(({ key }) => key);
  const changed = original.tables.filter((table) => versions.get(table.id) !== table.version);
  const outdated = withFollowers(original.tables, changed);
  const keys = outdated.map((table) => table.id);

  if (recorded.length > 0 && outdated.length > 0) {
    await distrust(stream, keys);
    await stream.lease.event(
      "schema-changed",
      `To copy again: ${outdated
        .slice(0, 12)
        .map((table) => `table ${table.label}`)
        .join(", ")}.`,
    );
    await removeRows(
      attempt,
      target,
      outdated.filter((table) => !table.inUse),
    );
  }
  if (keys.length + gone.length > 0) {
    await target.change(
      `${forgetObjectsSql(stream, [...keys, ...gone])}; ${recordObjectsSql(stream, outdated.map(asRecord))}`,
    );
  }
  return { unbuilt: [], partlyBuilt: true };
}

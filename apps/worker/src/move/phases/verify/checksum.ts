import { type Column, ident } from "@reshard/postgres";
import { isBuiltIn } from "../../rows/matching.ts";

/** Types whose own hash tells all their values apart and is the same on every node. */
const HASHED_EXACTLY = ["bool", "int2", "int4", "date", "uuid", "bytea"];

/**
 * A column's value in a form whose hash is exact. A type's own hash follows its equality, which may ignore
 * trailing zeros, spaces or case, and some types have none or hash an OID.
 */
function exactly(column: Column, sameEncoding: boolean): string {
  const value = `t.${ident(column.name)}`;
  if (isBuiltIn(column, HASHED_EXACTLY)) return value;
  // A bigint's own hash first folds its two halves into one, which makes -1 and 4294967295 alike. So does a time's.
  if (isBuiltIn(column, ["int8"])) return `hashint8extended(${value}, ${value} >> 32)`;
  if (isBuiltIn(column, ["numeric", "time", "timestamp", "timestamptz"]))
    return `${column.type.name}_send(${value})`;
  // A cast to text can lose something (char(n) does), but a record prints each field with its output function.
  const text = isBuiltIn(column, ["text", "varchar", "json", "jsonb"])
    ? `${value}::text`
    : `row(${value})::text`;
  return sameEncoding ? `${text} collate "C"` : `convert_to(${text}, 'UTF8')`;
}

/**
 * A 64-bit hash of the columns of the row `t`. A record's hash is linear in its fields' hashes, so it is
 * mixed again, as a seed, of which all bits count: otherwise a sum would not notice two rows swapping a value.
 */
export function hashOf(columns: Column[], sameEncoding: boolean): string {
  const record = `row(${columns.map((column) => exactly(column, sameEncoding))})`;
  return `hashint4extended(0, hash_record_extended(${record}, 0))`;
}

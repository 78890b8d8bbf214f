import { type Column, ident } from "@reshard/postgres";
import type { Field, Tuple } from "../stream/pgoutput.ts";
import type { MovingTable, Placed } from "../table.ts";

/** array_recv and record_recv check a type's OID only if it is a built-in one, as others differ between nodes. */
const ANY_TYPE = 0xffffffff;

/** Rows as one binary parameter: an array of records whose fields are the stream's bytes, untouched. */
export function encodeRecords(records: Tuple[], width: number): Buffer {
  let size = 20 + records.length * (8 + 8 * width);
  for (const record of records) for (const field of record) if (Buffer.isBuffer(field)) size += field.length;
  const out = Buffer.allocUnsafe(size);
  let at = 0;
  for (const word of [1, 0, ANY_TYPE, records.length, 1]) at = out.writeUInt32BE(word, at);
  for (const record of records) {
    const start = at;
    at = out.writeUInt32BE(width, at + 4);
    for (let i = 0; i < width; i++) {
      const field = record[i];
      at = out.writeUInt32BE(ANY_TYPE, at);
      if (Buffer.isBuffer(field)) {
        out.set(field, out.writeUInt32BE(field.length, at));
        at += 4 + field.length;
      } else at = out.writeInt32BE(-1, at);
    }
    out.writeUInt32BE(at - start - 4, start);
  }
  return out;
}

/** A string that is equal exactly for equal bytes in the fields at `places`. */
export function imageOf(tuple: Tuple, places: number[]): string {
  let image = "";
  for (const place of places) {
    const field = tuple[place];
    image += Buffer.isBuffer(field) ? `${field.length}:${field.toString("latin1")}` : "-";
  }
  return image;
}

export function pick(tuple: Tuple, places: number[]): Field[] {
  return places.map((place) => tuple[place] ?? null);
}

/** Where in `stored` the columns are that identify a row: its key, or else all. */
export function identityPlaces(table: MovingTable): number[] {
  return table.keyPlaces ?? table.stored.map((_, place) => place);
}

export function identityColumns(table: MovingTable): Column[] {
  return identityPlaces(table).map((place) => table.stored[place] as Column);
}

/** How a list of columns' values is declared in a temporary record type, and read back from it. */
export function staging(columns: Column[], prefix: string, side: Placed, binary: boolean) {
  const types = columns.map(({ type }) => ident(side.schemaOf(type.schema), type.name));
  return {
    fields: types.map((type, i) => `${prefix}${i} ${binary ? type : "text"}`),
    values: (alias: string) => types.map((type, i) => `${alias}.${prefix}${i}${binary ? "" : `::${type}`}`),
  };
}

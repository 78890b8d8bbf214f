import { type Column, ident } from "@reshard/postgres";
import type { MovingTable, Placed } from "../table.ts";
import { fieldEnd, type Tuple } from "../wal/tuple.ts";

/** array_recv and record_recv check a type's OID only if it is a built-in one, as others differ between nodes. */
const ANY_TYPE = 0xffffffff;

/** Below this, a loop is faster than a call that copies. */
const SHORT = 48;

/** Rows as one binary parameter: an array of records of the stream's bytes, filled up to `width` with NULLs. */
export function encodeRecords(records: Tuple[], width: number): Buffer {
  let room = 20;
  for (const record of records) room += 8 + 8 * width + record.size;
  const out = Buffer.allocUnsafe(room);
  const words = new DataView(out.buffer, out.byteOffset, room);
  let at = 0;
  for (const word of [1, 0, ANY_TYPE, records.length, 1]) at = out.writeUInt32BE(word, at);
  for (const { bytes, start, end } of records) {
    const head = at;
    words.setUint32(head + 4, width);
    at += 8;
    for (let i = 0, from = start; i < width; i++) {
      words.setUint32(at, ANY_TYPE);
      at += 4;
      // Past its letter, a field is a length and bytes, as in a record.
      const to = from < end ? fieldEnd(bytes, from++) : from;
      if (to === from) {
        words.setInt32(at, -1);
        at += 4;
      } else if (to - from > SHORT) at += bytes.copy(out, at, from, to);
      else while (from < to) out[at++] = bytes[from++] as number;
      from = to;
    }
    words.setUint32(head, at - head - 4);
  }
  return out.subarray(0, at);
}

/** Where in `stored` the columns are that identify a row: its key, or else all. */
export function identityPlaces(table: MovingTable): number[] {
  return table.keyPlaces ?? table.stored.map((_, place) => place);
}

export function identityColumns(table: MovingTable): Column[] {
  return identityPlaces(table).map((place) => table.stored[place] as Column);
}

/** How a list of columns' values is declared in a temporary record type, and read back from it. */
export function recordFields(columns: Column[], prefix: string, side: Placed, binary: boolean) {
  const types = columns.map(({ type }) => ident(side.schemaOf(type.schema), type.name));
  return {
    fields: types.map((type, i) => `${prefix}${i} ${binary ? type : "text"}`),
    values: (alias: string) => types.map((type, i) => `${alias}.${prefix}${i}${binary ? "" : `::${type}`}`),
  };
}

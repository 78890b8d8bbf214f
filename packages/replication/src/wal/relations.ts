import type { MovingTable } from "../table.ts";
import type { Relation, RowChange } from "./pgoutput.ts";

/** The stream describes a table otherwise than the catalog did, so DDL came in between. */
export class TableChanged extends Error {
  readonly table: MovingTable;

  constructor(table: MovingTable) {
    super(`the stream shows another definition of ${table.label}`);
    this.table = table;
  }
}

/** Matches the stream's relations to the tables that are followed, and its tuples to their stored columns. */
export class Relations {
  readonly #tables: Map<number, MovingTable>;
  /** Only for relations whose columns are not already the stored ones, as when generated ones are published. */
  readonly #places = new Map<number, number[]>();

  constructor(tables: MovingTable[]) {
    this.#tables = new Map(tables.map((table) => [table.oid, table]));
  }

  table(oid: number): MovingTable | undefined {
    return this.#tables.get(oid);
  }

  learn({ oid, columns }: Relation): void {
    const table = this.#tables.get(oid);
    if (!table) return;
    const places = table.stored.map(({ name }) => columns.findIndex((column) => column.name === name));
    const identifying = table.keyPlaces?.map((place) => places[place] ?? -1) ?? places;
    const known = columns.every(({ name }) => table.columns.some((column) => column.name === name));
    if (!known || places.includes(-1) || !identifying.every((place) => columns[place]?.inIdentity)) {
      throw new TableChanged(table);
    }
    if (places.length === columns.length) this.#places.delete(oid);
    else this.#places.set(oid, places);
  }

  narrow(change: RowChange): RowChange {
    const places = this.#places.get(change.oid);
    if (!places) return change;
    return {
      ...change,
      before: change.before?.pick(places) ?? null,
      after: change.after?.pick(places) ?? null,
    };
  }
}

/** One setting covers the whole stream, so a single table without a binary form makes it all text. */
export function streamsInBinary(tables: MovingTable[]): boolean {
  return tables.every((table) => table.binary);
}

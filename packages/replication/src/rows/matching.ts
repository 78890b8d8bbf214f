import { type Column, ident } from "@reshard/postgres";
import type { MovingTable, Placed, RowValues } from "../table.ts";
import { identityColumns } from "./encode.ts";

export function columnsOf(alias: string, columns: Column[]): string[] {
  return columns.map(({ name }) => `${alias}.${ident(name)}`);
}

/** Looks a column's value up in `values`, which are in the order of `columns`. */
export function byName(columns: Column[], values: string[]): RowValues {
  return (name) => `(${values[columns.findIndex((column) => column.name === name)]})`;
}

/** "(a, b)", or nothing for a table that has no column to list. */
export function columnList(columns: Column[]): string {
  return columns.length > 0 ? `(${columns.map(({ name }) => ident(name))})` : "";
}

/** Types whose equality an index or a hash join can use, and under which identical values are equal. */
const COMPARABLE = [
  "int2",
  "int4",
  "int8",
  "text",
  "varchar",
  "uuid",
  "date",
  "timestamp",
  "timestamptz",
  "numeric",
];

export function isBuiltIn({ type }: Column, names: string[]): boolean {
  return type.schema === "pg_catalog" && names.includes(type.name);
}

/**
 * The condition that the row `alias` is the one that `values` identify. Without a key, rows are compared
 * as text, as not every type has an equality and some call different values equal. Columns in `neverNull`
 * then let the planner find the candidates first.
 */
export function sameRow(
  table: MovingTable,
  side: Placed,
  alias: string,
  values: string[],
  neverNull: number[] = [],
) {
  const columns = identityColumns(table);
  const own = columnsOf(alias, columns);
  if (table.key) {
    return table.key
      .map(({ operator, operatorSchema }, i) => {
        return `${own[i]} operator(${ident(side.schemaOf(operatorSchema))}.${operator}) ${values[i]}`;
      })
      .join(" and ");
  }
  const narrowing = neverNull.filter((i) => isBuiltIn(columns[i] as Column, COMPARABLE));
  const same = narrowing.length > 0 ? "is not distinct from" : "=";
  return [
    ...narrowing.map((i) => `${own[i]} = ${values[i]}`),
    `row(${own})::text ${same} row(${values})::text`,
  ].join(" and ");
}

/** A row's name for people, as PostgreSQL writes it in errors: (id)=(7). */
export function rowName(table: MovingTable, values: string[]): { prefix: string; sql: string } {
  const prefix = `(${identityColumns(table)
    .map(({ name }) => name)
    .join(", ")})=`;
  return { prefix, sql: `left(row(${values})::text, 200)` };
}

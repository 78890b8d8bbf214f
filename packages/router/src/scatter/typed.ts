import type { Bind } from "./gatherer.ts";

/** Values as PostgreSQL prints them. */
export type Texts = (string | null)[];

/** Leaves every value as its text. */
export const UNPARSED = { getTypeParser: () => (text: string) => text };

/**
 * A FROM item `m` of `rows`, with columns v0, v1, … and `place`. Each column has the type and collation of its
 * namesake in the query `like`, which is never run: PostgreSQL infers both for a parameter from its neighbour in
 * COALESCE. So it can compare and add the values that nodes have sent just as it would have in one table.
 */
export function typedRows(rows: Texts[], width: number, like: string, bind: Bind): string {
  const names = Array.from({ length: width }, (_, i) => `v${i}`);
  const arrays = names.map(
    (name, i) =>
      `coalesce(${bind(rows.map((row) => row[i]))}, (select array_agg(${name}) from (${like}) model where false))`,
  );
  return `unnest(${arrays.join(", ")}) with ordinality m (${names.join(", ")}, place)`;
}

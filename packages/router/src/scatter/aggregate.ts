import pg from "pg";
import { z } from "zod";
import { type Gatherer, typedRows, UNPARSED } from "./gatherer.ts";
import { columnSchema } from "./source.ts";

const aggregateSchema = z.union(
  [
    z.strictObject({ count: columnSchema }),
    z.strictObject({ sum: columnSchema }),
    z.strictObject({ min: columnSchema }),
    z.strictObject({ max: columnSchema }),
    z.strictObject({ avg: columnSchema }),
  ],
  { error: "must be one of {count}, {sum}, {min}, {max} and {avg}, with a column's name" },
);
export type Aggregate = z.infer<typeof aggregateSchema>;

export const aggregatesSchema = z
  .record(z.string(), aggregateSchema)
  .refine(
    (all) => Object.keys(all).length > 0 && Object.keys(all).length <= 100,
    "must have 1 to 100 aggregates",
  );

/** Each part works out subtotals, and one node combines them, so that all arithmetic is PostgreSQL's. */
export async function aggregate(gatherer: Gatherer, wanted: Aggregate[]): Promise<unknown[]> {
  const subtotals: string[] = [];
  const subtotal = (sql: string) => subtotals.push(sql) - 1;
  const finishers = wanted.map((one): ((fields: pg.FieldDef[]) => string) => {
    const [kind, name] = Object.entries(one)[0] as [string, string];
    const column = kind === "count" && name === "*" ? "*" : `q.${pg.escapeIdentifier(name)}`;
    if (kind === "avg") {
      // As in avg itself, `* 1` has a real added up as a double. It leaves other types as they are.
      const [sum, count] = [subtotal(`sum(${column} * 1)`), subtotal(`count(${column})`)];
      return () => `sum(v${sum}) / nullif(sum(v${count}), 0)::int8`;
    }
    const i = subtotal(`${kind}(${column})`);
    if (kind === "min" || kind === "max") return () => `${kind}(v${i})`;
    // A sum of bigints is a numeric, but a count, or a sum of integers, is a bigint.
    return (fields) => `sum(v${i})${fields[i]?.dataTypeID === pg.types.builtins.INT8 ? "::int8" : ""}`;
  });
  const partial = (from: string) => `select ${subtotals.map((sql, i) => `${sql} as v${i}`)} from ${from}`;

  const parts = await gatherer.everywhere((from) => ({
    text: partial(from),
    rowMode: "array",
    types: UNPARSED,
  }));
  const totals = finishers.map((finish) => finish(parts[0]?.fields ?? []));
  const { rows } = await gatherer.anywhere((from, bind) => ({
    text: `select ${totals} from ${typedRows(
      parts.flatMap((part) => part.rows),
      subtotals.length,
      partial(from),
      bind,
    )}`,
    rowMode: "array",
  }));
  return rows[0];
}

import { createHash } from "node:crypto";
import { ReshardError } from "@reshard/shardmap";
import { parseJson } from "@reshard/shardmap/json";
import pg from "pg";
import { z } from "zod";
import { type Bind, type Compose, type Texts, typedRows, UNPARSED } from "./gatherer.ts";
import { columnSchema } from "./source.ts";

const termSchema = z.union([
  columnSchema,
  z.strictObject({
    column: columnSchema,
    direction: z.enum(["asc", "desc"]).optional(),
    nulls: z.enum(["first", "last"]).optional(),
  }),
]);
export const orderBySchema = z.array(termSchema).min(1).max(32);
export type OrderBy = z.infer<typeof orderBySchema>;

export interface Term {
  sql: string;
  descending: boolean;
  nullsLast: boolean;
}

/** The column in which a part sends each row's sort values, as exact text. */
export const SORT_VALUES = "reshard sort values";

export function termsOf(orderBy: OrderBy): Term[] {
  return orderBy.map((given) => {
    const { column, direction, nulls }: Exclude<typeof given, string> =
      typeof given === "string" ? { column: given } : given;
    const descending = direction === "desc";
    return {
      sql: `q.${pg.escapeIdentifier(column)}`,
      descending,
      nullsLast: nulls ? nulls === "last" : !descending,
    };
  });
}

const orderSql = (terms: Term[]) =>
  `order by ${terms.map(({ sql, descending, nullsLast }) => `${sql} ${descending ? "desc" : "asc"} nulls ${nullsLast ? "last" : "first"}`).join(", ")}`;

export const limitSql = (limit: number | undefined) => (limit === undefined ? "" : `limit ${limit}`);

/** A part's first rows, or its first after the row whose sort values are `after`. */
export function firstRows(terms: Term[], limit: number | undefined, after?: Texts): Compose {
  return (from, bind) => {
    const tail = `${orderSql(terms)} ${limitSql(limit)}`;
    const ranges = after ? rangesAfter(terms, after, bind) : ["true"];
    const rows = ranges.map((range) => `(select * from ${from} where ${range} ${tail})`).join(" union all ");
    const texts = terms.map(({ sql }) => `${sql}::text`);
    return {
      text: `select q.*, pg_catalog.json_build_array(${texts})::text as "${SORT_VALUES}" from (${rows}) q ${tail}`,
    };
  };
}

/** Disjoint conditions that each bound the first column, so that an index can start at the cursor. */
function rangesAfter(terms: Term[], after: Texts, bind: Bind): string[] {
  const marks = after.map((value) => (value === null ? null : bind(value)));
  const beyond = terms.reduceRight((rest, { sql, descending, nullsLast }, i) => {
    const mark = marks[i];
    if (!mark) return `(${nullsLast ? "false" : `${sql} is not null`} or (${sql} is null and ${rest}))`;
    const nulls = nullsLast ? ` or ${sql} is null` : "";
    return `(${sql} ${descending ? "<" : ">"} ${mark}${nulls} or (${sql} = ${mark} and ${rest}))`;
  }, "false");
  const { sql, descending, nullsLast } = terms[0] as Term;
  if (!marks[0]) return [`${sql} is null and ${beyond}`, ...(nullsLast ? [] : [`${sql} is not null`])];
  return [
    `${sql} ${descending ? "<=" : ">="} ${marks[0]} and ${beyond}`,
    ...(nullsLast ? [`${sql} is null`] : []),
  ];
}

/** Gives [place, rank] of the first rows. Rows that the order cannot tell apart have one rank. */
export function merge(terms: Term[], rows: Texts[], limit: number | undefined): Compose {
  return (from, bind) => {
    const like = `select ${terms.map(({ sql }, i) => `${sql} as v${i}`)} from ${from}`;
    const order = orderSql(terms.map((term, i) => ({ ...term, sql: `v${i}` })));
    const text = `select place, rank() over (${order}) from ${typedRows(rows, terms.length, like, bind)} ${order} ${limitSql(limit)}`;
    return { text, rowMode: "array", types: UNPARSED };
  };
}

const nameOf = (terms: Term[]) =>
  createHash("sha256").update(JSON.stringify(terms)).digest("base64url").slice(0, 8);

/** Holds a row's sort values and no shard, so it outlives moves and changes of rule. */
export function writeCursor(terms: Term[], values: Texts): string {
  return Buffer.from(JSON.stringify([nameOf(terms), values])).toString("base64url");
}

export function readCursor(terms: Term[], cursor: string): Texts {
  const schema = z.tuple([z.literal(nameOf(terms)), z.array(z.string().nullable()).length(terms.length)]);
  const { data } = schema.safeParse(parseJson(Buffer.from(cursor, "base64url").toString()));
  if (data) return data[1];
  throw new ReshardError("invalid-cursor", "This is not a cursor of this order");
}

import { ReshardError, type RowsLayout } from "@reshard/shardmap";
import { z } from "zod";
import { parseOrRefuse } from "../core/options.ts";
import { outerTokens } from "../core/sql-text.ts";

export const columnSchema = z.string().regex(/^[^\0]+$/, "must be a column's name");

const optionsSchema = z.strictObject({
  /** In the `rows` layout, the column or columns of the result that hold each row's shard key. */
  key: z.union([columnSchema, z.array(columnSchema).min(1)]).optional(),
  /** How many queries run at once (8). */
  concurrency: z.int().min(1).max(1024).optional(),
});
export type ScatterOptions = z.infer<typeof optionsSchema>;

/** The application's SELECT, fit to be a subquery. */
export interface Source {
  text: string;
  values: unknown[];
  key: string[] | undefined;
  concurrency: number;
}

const PER_NODE = new Set(["order", "limit", "offset", "fetch"]);

export function sourceOf(sql: string, values: unknown[] = [], options: ScatterOptions = {}): Source {
  const { key, concurrency = 8 } = parseScatter(optionsSchema, options);
  if (typeof sql !== "string" || !Array.isArray(values))
    throw invalid("A scatter query needs SQL text and, if it has values, an array of them");
  const tokens = [...outerTokens(sql)];
  const end = tokens.at(-1)?.text === ";" ? tokens.pop()?.at : undefined;
  for (const [i, { text }] of tokens.entries()) {
    if (text === ";") throw invalid("A scatter query is one statement");
    // After these, a reserved word is a column's name.
    if (PER_NODE.has(text) && ![".", "as"].includes(tokens[i - 1]?.text ?? ""))
      throw invalid(`${text.toUpperCase()} in a scatter query would apply to each node alone`);
  }
  // The line ends, in case it ends in a comment.
  return {
    text: `(${sql.slice(0, end)}\n)`,
    values,
    key: key === undefined ? key : [key].flat(),
    concurrency,
  };
}

export function parseScatter<T>(schema: z.ZodType<T>, options: unknown): T {
  return parseOrRefuse(schema, options, "invalid-options", "Correct the options of the scatter query.");
}

function invalid(message: string): ReshardError {
  const hint = "Give a SELECT of the rows, and ask for an order and a limit with .rows({orderBy, limit}).";
  return new ReshardError("invalid-query", message, hint);
}

/** What the keyed tables call their key, if they agree. Never `id`, as other tables have one that is not the key. */
export function usualKey({ tables }: RowsLayout): string[] {
  const keys = Object.values(tables)
    .filter((rule) => typeof rule === "string" || Array.isArray(rule))
    .map((rule) => [rule].flat())
    .filter((columns) => !columns.includes("id") && columns[0] !== "shard_key");
  const [first] = keys;
  if (first && keys.every((columns) => columns.join("\0") === first.join("\0"))) return first;
  throw keyNotSelected("The layout does not tell which column of the result is the shard key");
}

export function keyNotSelected(message: string, cause?: unknown): ReshardError {
  const hint =
    "A moving row is on two nodes, and its key tells which counts. Select the key, joining the parent for a via table, " +
    "and name its column in the `key` option. For totals use .count() or .aggregate().";
  return new ReshardError("key-not-selected", message, hint, { cause });
}

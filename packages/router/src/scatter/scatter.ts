import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { z } from "zod";
import { type Aggregate, aggregate, aggregatesSchema } from "./aggregate.ts";
import { type Gatherer, type Texts, UNPARSED } from "./gatherer.ts";
import {
  firstRows,
  limitSql,
  merge,
  orderBySchema,
  readCursor,
  SORT_VALUES,
  type Term,
  termsOf,
  writeCursor,
} from "./order.ts";
import { parseScatter } from "./source.ts";

const rowsSchema = z.strictObject({ orderBy: orderBySchema.optional(), limit: z.int().min(0).optional() });
const pageSchema = z.strictObject({
  orderBy: orderBySchema,
  limit: z.int().min(1),
  after: z.string().nullish(),
});

export interface Page<Row> {
  rows: Row[];
  /** The `after` of the next page, or null on the last. */
  next: string | null;
}

/** The rows of a query across shards, as if they were one table's. Each method reads them anew. */
export class Scatter<Row extends pg.QueryResultRow> {
  readonly #gatherer: Gatherer;

  constructor(gatherer: Gatherer) {
    this.#gatherer = gatherer;
  }

  /** All rows, or the first `limit`: in PostgreSQL's order for `orderBy`, and else in none. */
  rows(options: z.infer<typeof rowsSchema> = {}): Promise<Row[]> {
    return this.#gatherer.call(async () => {
      const { orderBy, limit } = parseScatter(rowsSchema, options);
      if (orderBy) return (await this.#ordered(termsOf(orderBy), limit)).map(({ row }) => row);
      const parts = await this.#gatherer.everywhere((from) => ({
        text: `select * from ${from} ${limitSql(limit)}`,
      }));
      return parts.flatMap(({ rows }) => rows).slice(0, limit);
    });
  }

  /** One page. `orderBy` must tell all rows apart. */
  page(options: z.infer<typeof pageSchema>): Promise<Page<Row>> {
    return this.#gatherer.call(async () => {
      const { orderBy, limit, after } = parseScatter(pageSchema, options);
      const terms = termsOf(orderBy);
      const found = await this.#ordered(terms, limit + 1, after ? readCursor(terms, after) : undefined);
      const [last, following] = found.slice(limit - 1);
      if (following && following.rank === last?.rank) {
        throw new ReshardError(
          "order-not-unique",
          "The page ends between two rows that are equal in every column of orderBy, so the next would skip one",
        );
      }
      const next = last && following ? writeCursor(terms, last.values) : null;
      return { rows: found.slice(0, limit).map(({ row }) => row), next };
    });
  }

  count(): Promise<number> {
    return this.#gatherer.call(async () => {
      const parts = await this.#gatherer.everywhere((from) => ({
        text: `select count(*) from ${from}`,
        types: UNPARSED,
      }));
      return parts.reduce((sum, { rows }) => sum + Number(rows[0].count), 0);
    });
  }

  /** Each result has the type that it would have in PostgreSQL, and is parsed as `pg` parses that. */
  aggregate<Name extends string>(
    wanted: Record<Name, Aggregate>,
  ): Promise<Record<Name, pg.QueryResultRow[string]>> {
    return this.#gatherer.call(async () => {
      const named = parseScatter(aggregatesSchema, wanted);
      const totals = await aggregate(this.#gatherer, Object.values(named));
      return Object.fromEntries(Object.keys(named).map((name, i) => [name, totals[i]])) as Record<
        Name,
        unknown
      >;
    });
  }

  async #ordered(terms: Term[], limit: number | undefined, after?: Texts) {
    const parts = await this.#gatherer.everywhere(firstRows(terms, limit, after));
    const candidates = parts
      .flatMap(({ rows }) => rows)
      .map(({ [SORT_VALUES]: values, ...row }) => ({ row: row as Row, values: JSON.parse(values) as Texts }));
    if (candidates.length < 2) return candidates.map((only) => ({ ...only, rank: "1" }));
    const { rows } = await this.#gatherer.anywhere(
      merge(
        terms,
        candidates.map(({ values }) => values),
        limit,
      ),
    );
    return rows.map(([place, rank]) => ({
      ...(candidates[place - 1] as (typeof candidates)[number]),
      rank: rank as string,
    }));
  }
}

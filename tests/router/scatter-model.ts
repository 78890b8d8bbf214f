import * as fc from "fast-check";
import { expect } from "vitest";

export const TENANTS = Array.from({ length: 12 }, (_, i) => i + 1);

export const TABLE = `
  create type mood as enum ('sad', 'ok', 'happy');
  create table things (
    tenant int not null, id int primary key, small int, big bigint, exact numeric, ratio float8, word text,
    icu text collate "und-x-icu", padded char(4), at timestamptz, span interval, mood mood, touched int not null default 0)`;

/** Values that JavaScript would round, or would put in another order than PostgreSQL does. */
const VALUES = {
  small: ["-1", "0", "2", "10", "2147483647"],
  big: ["9007199254740993", "9007199254740992", "9223372036854775807", "-9223372036854775808", "7"],
  exact: ["0.1", "0.100000000000000000000000000000000000001", "-10", "9.99", "1e30"],
  ratio: ["NaN", "Infinity", "-Infinity", "0.1", "0.10000000000000002", "1e-300"],
  word: ["", "a", "B", "é", "\u{1F600}", "\uFF5E", "NULL", `it's "x", {\\}`],
  icu: ["a", "A", "b", "B", "é", "f", "_z", "10", "9"],
  padded: ["a", "ab", "ab!", "B"],
  at: [
    "2020-01-01 00:00:00.000001+00",
    "2020-01-01 00:00:00.000002+00",
    "infinity",
    "0044-03-15 BC",
    "2020-01-01 03:00+05",
  ],
  span: ["1 mon", "29 days", "31 days", "-1 hour", "00:00:00.000001"],
  mood: ["sad", "ok", "happy"],
};
const COLUMNS = Object.keys(VALUES);

export const SEED = Number(process.env.RESHARD_TEST_SEED ?? 1);
export const INSERT = `insert into things values (${["tenant", "id", ...COLUMNS].map((_, i) => `$${i + 1}`)})`;
export const ROWS = (
  await fc.sample(
    fc.tuple(fc.constantFrom(...TENANTS), ...COLUMNS.map((name) => fc.constantFrom(null, ...VALUES[name]))),
    { seed: SEED, numRuns: 70, unbiased: true },
  )
).map(([tenant, ...values], id) => [tenant, id, ...values]);

const term = fc.record({
  column: fc.constantFrom(...COLUMNS),
  direction: fc.constantFrom(undefined, "asc", "desc"),
  nulls: fc.constantFrom(undefined, "first", "last"),
});

const AGGREGATES = Object.entries({
  count: ["*", "word"],
  sum: ["small", "big", "exact", "span"],
  avg: ["small", "big", "exact", "span"],
  min: COLUMNS,
  max: COLUMNS,
}).flatMap(([kind, columns]) => columns.map((column) => [kind, column]));

export const question = fc.record({
  ask: fc.constantFrom("all", "top", "pages", "aggregate", "count"),
  below: fc.constantFrom(0, 1, 30, 100, 100, 100),
  keys: fc.option(fc.array(fc.constantFrom(...TENANTS)), { freq: 2 }),
  terms: fc.array(term, { minLength: 1, maxLength: 3 }),
  limit: fc.integer({ min: 9, max: 40 }),
});

/** Asks the router and the unsharded copy the same thing. */
export async function expectSame(router, whole, { ask, below, keys, terms, limit }) {
  const where = keys ? "tenant = any($1) and id < $2" : "id < $1";
  const sql = `select tenant, id, ${COLUMNS} from things where ${where}`;
  const scatter = keys ? router.scatterKeys(keys, sql, [below]) : router.scatter(sql, [below]);
  const plain = (text) => whole.query(text, keys ? [keys, below] : [below]);
  const orderBy = [...terms, "id"];
  const order = `order by ${terms.map(({ column, direction = "", nulls }) => `${column} ${direction} ${nulls ? `nulls ${nulls}` : ""}`)}, id`;

  if (ask === "all") {
    expect((await scatter.rows()).sort((a, b) => a.id - b.id)).toEqual(await plain(`${sql} order by id`));
    expect(await scatter.rows({ orderBy })).toEqual(await plain(`${sql} ${order}`));
  } else if (ask === "top") {
    expect(await scatter.rows({ orderBy, limit })).toEqual(await plain(`${sql} ${order} limit ${limit}`));
  } else if (ask === "pages") {
    const pages = [await scatter.page({ orderBy, limit })];
    while (pages.at(-1).next) pages.push(await scatter.page({ orderBy, limit, after: pages.at(-1).next }));
    const rows = await plain(`${sql} ${order}`);
    expect(pages.flatMap((page) => page.rows)).toEqual(rows);
    expect(pages).toHaveLength(Math.max(1, Math.ceil(rows.length / limit)));
  } else if (ask === "aggregate") {
    const wanted = Object.fromEntries(AGGREGATES.map(([kind, column], i) => [`a${i}`, { [kind]: column }]));
    const list = AGGREGATES.map(([kind, column], i) => `${kind}(${column}) as a${i}`);
    expect([await scatter.aggregate(wanted)]).toEqual(await plain(`select ${list} from (${sql}) t`));
  } else {
    expect(await scatter.count()).toBe((await plain(sql)).length);
  }
}

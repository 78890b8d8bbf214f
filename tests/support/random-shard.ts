import * as fc from "fast-check";

/** For each type, its value as a function of the integer expression `n`. */
const TYPES: Record<string, (n: string) => string> = {
  bigint: (n) => `${n} + 9007199254740992`,
  numeric: (n) => `round(${n} / 7.0, ${n} % 5)`,
  float8: (n) => `(${n} - 50) / 3.0`,
  text: (n) => `repeat('é', ${n} % 3)`,
  bytea: (n) => `case when ${n} % 40 = 1 then convert_to(repeat(md5((${n})::text), 100), 'UTF8') else '' end`,
  json: (n) => `('{"n":  ' || ${n} || '}')`,
  timestamptz: (n) => `'2000-01-01Z'::timestamptz + (${n}) * interval '1.000001 s'`,
  "integer[]": (n) => `array_fill(${n}, array[2], array[${n} % 3])`,
  mood: (n) => `(enum_range(null::mood))[1 + ${n} % 2]`,
  regtype: (n) => `(array['integer', 'text'])[1 + ${n} % 2]`,
};

const KEYS = [
  "primary key (id)",
  "primary key (id, grp)",
  "primary key (id) deferrable",
  "primary key (id), unique (grp, id)",
  "unique (id)",
  "check (true)",
];

const table = fc.record({
  types: fc.array(fc.constantFrom(...Object.keys(TYPES)), { minLength: 1, maxLength: 4 }),
  key: fc.constantFrom(...KEYS),
  identity: fc.constantFrom("default", "default", "full", "nothing"),
  partitioned: fc.boolean(),
  generated: fc.boolean(),
  /** With a tenth of each page filled, 5,000 rows make several chunks. */
  rows: fc.constantFrom(0, 30, 5000, 5000),
});

const change = fc.record({
  verb: fc.constantFrom(
    "insert",
    "update",
    "update",
    "rekey",
    "delete",
    "reinsert",
    "vacuum",
    "truncate",
    "vacuum full",
    "index",
    "alter",
  ),
  table: fc.nat(),
  column: fc.nat(),
  modulus: fc.integer({ min: 7, max: 200 }),
});

const value = (type: string, n: string) =>
  `(case when (${n}) % 11 <> 0 then (${TYPES[type](`(${n})`)})::${type} end)`;
const rowsOf = (types: string[], from: number, count: number) =>
  `select i, i % 5, ${types.map((type) => value(type, "i"))} from generate_series(${from}, ${from + count - 1}) i`;

function createSql({ types, key, identity, partitioned, generated, rows }, i: number): string {
  const leaves = partitioned ? [`t${i}_0`, `t${i}_1`] : [`t${i}`];
  const columns = types.map((type, c) => `c${c} ${type}`);
  if (generated) columns.push("next integer generated always as (grp + 1) stored");
  return [
    `create table t${i} (id integer not null, grp integer not null, ${columns}, ${key}) ${partitioned ? "partition by hash (id)" : ""}`,
    ...(partitioned
      ? leaves.map(
          (leaf, r) => `create table ${leaf} partition of t${i} for values with (modulus 2, remainder ${r})`,
        )
      : []),
    ...leaves.map((leaf) => `alter table ${leaf} set (fillfactor = 10), replica identity ${identity}`),
    `insert into t${i} ${rowsOf(types, 0, rows)}`,
  ].join(";\n");
}

/** Step `n` takes its new keys from a range of its own, so it never breaks a constraint. */
function changeSql(tables, { verb, table, column, modulus }, n: number): string {
  const [name, { types }] = [`t${table % tables.length}`, tables[table % tables.length]];
  const [c, some] = [column % types.length, `id % ${modulus} = ${n % modulus}`];
  return {
    insert: `insert into ${name} ${rowsOf(types, n * 10_000 + 5000, modulus)}`,
    update: `update ${name} set grp = grp + 1, c${c} = ${value(types[c], `abs(id) + ${n}`)} where ${some}`,
    rekey: `update ${name} set id = -id - 1 where abs(id) % ${modulus} = ${n % modulus}`,
    delete: `delete from ${name} where ${some}`,
    reinsert: `delete from ${name} where id between 100 and 119 or id between -120 and -101; insert into ${name} ${rowsOf(types, 100, 20)}`,
    vacuum: `vacuum ${name}`,
    truncate: `truncate ${name}; insert into ${name} ${rowsOf(types, 0, modulus)}`,
    "vacuum full": `vacuum full ${name}`,
    alter: `alter table ${name} add extra_${n} integer default ${n}, alter c${c} type ${types[c]} using ${value(types[c], `abs(id) + ${n}`)}`,
    index: `create index by_${n} on ${name} (grp)`,
  }[verb];
}

/** A schema, and `count` lists of transactions that give the same rows wherever they run. */
export const randomShard = (count: number) =>
  fc
    .tuple(
      fc.array(table, { minLength: 1, maxLength: 4 }),
      fc.array(fc.array(change, { minLength: 1, maxLength: 8 }), { minLength: count, maxLength: count }),
    )
    .map(([tables, bursts]) => {
      let n = 0;
      return {
        setup: `create type mood as enum ('sad', 'glad'); ${tables.map(createSql).join(";\n")}`,
        bursts: bursts.map((changes) => changes.map((change) => changeSql(tables, change, ++n))),
      };
    });

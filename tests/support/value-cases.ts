import pg from "pg";
import { type Case, toasted } from "./cases.ts";

/** Puts the values through every way in which a row is written and found: by key, by whole row, and as the key. */
function values(type: string, texts: string[], { key = false, ddl = "" } = {}): Case {
  const table = `of_${type.replace(/\W+/g, "_")}`;
  const all = `(values ${[...texts.map(pg.escapeLiteral), "null"].map((text, i) => `(${i}, ${text}::${type})`)}) given (i, value)`;
  const count = texts.length + 1;
  const fill = (n: number) => `insert into ${table} select ${n * 100} + i, value from ${all};
    insert into ${table}_bag select ${n}, value from ${all}, generate_series(1, 2);`;
  return {
    name: `values of type ${type}`,
    setup: `${ddl}; create table ${table} (id integer primary key, v ${type});
      create table ${table}_bag (round integer, v ${type}); ${fill(0)}
      ${key ? `create table ${table}_key (v ${type} primary key, round integer);` : ""}
      ${key ? `insert into ${table}_key select value, 0 from ${all} where i < ${texts.length}` : ""}`,
    changes: (n) => [
      fill(n),
      `update ${table} set v = value from ${all} where id = (i + ${n}) % ${count}`,
      `delete from ${table}_bag where ctid in (select min(ctid) from ${table}_bag where round = ${n - 1} group by row(v)::text)`,
      `update ${table}_bag set round = -${n} where round = ${n - 1}`,
      ...(key ? [`update ${table}_key set round = ${n}`] : []),
    ],
  };
}

/** A key that changes to a value that its index calls equal. */
function respelt(type: string, spellings: string[]): Case {
  const table = `respelt_${type}`;
  return {
    name: `a key of type ${type} that changes to an equal value`,
    setup: `create table ${table} (k ${type} primary key, round integer); insert into ${table} values ('${spellings[0]}', 0)`,
    changes: (n) => [`update ${table} set k = '${spellings[n % 2]}'`, `update ${table} set round = ${n}`],
  };
}

/** Their extensions are expected on the search path. */
export const VALUE_EXTENSIONS = ["citext", "hstore", "ltree"];

export const VALUE_CASES: Case[] = [
  {
    name: "an UPDATE that leaves a TOASTed column alone, also after its INSERT and with a key change",
    setup: `create table toast (id integer primary key, big text, other text, round integer);
      create table toast_unique (id integer primary key, big text, round integer, unique (id, round));
      create table toast_bag (id integer, big text, round integer);
      insert into toast select i, ${toasted("i")}, ${toasted("-i")}, 0 from generate_series(1, 4) i;
      insert into toast_unique select id, big, 0 from toast; insert into toast_bag select id, big, 0 from toast`,
    changes: (n) =>
      ["toast", "toast_unique", "toast_bag"].flatMap((table) => [
        `update ${table} set round = ${n} where id = 1`,
        `insert into ${table} (id, big) values (${n * 10}, ${toasted(n * 10)}); update ${table} set round = ${n} where id = ${n * 10}`,
        `update ${table} set id = -${n} where id = ${n === 1 ? 2 : 1 - n}`,
        `update ${table} set id = 0 where id = 3; update ${table} set id = 3 where id = 4; update ${table} set id = 4 where id = 0`,
      ]),
  },
  {
    name: "a key that is itself TOASTed",
    setup: `create table toast_key (k text primary key, round integer); alter table toast_key alter k set storage external;
      insert into toast_key values (left(${toasted(1)}, 2400), 0)`,
    changes: (n) => [`update toast_key set round = ${n}`],
  },
  values("bigint", ["9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775808"], {
    key: true,
  }),
  values(
    "numeric",
    ["1234567890123456789012345678901234567890.0123456789", "1.500", "0.00", "NaN", "Infinity", "-Infinity"],
    { key: true },
  ),
  values("numeric(6,2)", ["1.5", "1.50", "-0"]),
  values("float8", ["NaN", "Infinity", "-Infinity", "-0", "0.1", "5e-324", "1.7976931348623157e308"], {
    key: true,
  }),
  values("float4", ["0", "-0", "0.1", "16777217"]),
  values("date", ["4713-01-01 BC", "0001-12-31 BC", "infinity", "2024-02-03"], { key: true }),
  values("timestamptz", ["0044-03-15 12:00:00.000001+00 BC", "2024-03-31 01:59:59.999999+02", "-infinity"], {
    key: true,
  }),
  values("timestamp", ["294276-12-31 23:59:59.999999", "1999-01-02 03:04:05.000006"], { key: true }),
  values("timetz", ["24:00:00+15:59", "01:00:00.000001-03"]),
  values("interval", ["1 day", "24 hours", "-1 year +2 days -00:00:00.000001"]),
  values("text", ["", " ", "NULL", "\\N", "\\.", "tab\tline\nreturn\r", `"'(,)`, "déjà"], { key: true }),
  values("char(4)", ["", "a", "a b"], { key: true }),
  values("varchar(4)", ["", "a ", "a"], { key: true }),
  values('"char"', ["", "a", "\\377"]),
  values("bit(3)", ["101", "000"], { key: true }),
  values("bytea", ["", "\\x00", "\\x5c00ff"], { key: true }),
  values("json", ['{"a":1,  "a" : 2}', '{"a":1,"a":2}', "null", " [1.0, 1e2, 12345678901234567890123] "]),
  values("jsonb", ['{"a": 1.00}', '{"a": 1.0}', "null"]),
  values("xml", ["<a  b='1'/>", "text <b/>", '<?xml version="1.0" standalone="yes"?><a/>']),
  values("integer[]", ["[0:1]={1,2}", "{1,2}", "{}", "[-1:0][3:4]={{1,NULL},{3,4}}"], { key: true }),
  values("text[]", ['{NULL,"NULL",""}']),
  values("point", ["(0.1,-0)", "(NaN,1e300)"]),
  values("money", ["-92233720368547758.08", "0.01"], { key: true }),
  values("inet", ["::1/64", "10.0.0.1/8", "10.0.0.1"], { key: true }),
  values("tsvector", ["'a':1A 'b c':2,3", ""]),
  values("tstzmultirange", ["{[2020-01-01,2021-01-01),[2022-01-01,)}", "{}"]),
  values("mood", ["sad", "so so"], { key: true, ddl: "create type mood as enum ('sad', 'so so')" }),
  values("mood[]", ["[2:3]={sad,NULL}"]),
  values("positive", ["1", "2.50"], {
    key: true,
    ddl: "create domain positive as numeric check (value > 0)",
  }),
  values("positive[]", ["{1.0,NULL}"]),
  values("pair", ['(sad,"{1.0}")', "(,)"], {
    ddl: "create type pair as (m mood, gone integer, p positive[]); alter type pair drop attribute gone",
  }),
  values("pair[]", ['{"(sad,)",NULL}']),
  values("named", ["(1,a)", "(1,)", "(,)"], {
    key: true,
    ddl: "create type named as (id integer, name text)",
  }),
  values("moods", ['[sad,"so so")', "empty", "(,)"], {
    key: true,
    ddl: "create type moods as range (subtype = mood)",
  }),
  values("citext", ["MiXed", "other"], { key: true }),
  values("hstore", ['a=>NULL, "b c"=>""', ""]),
  values("ltree", ["a.b.c", ""], { key: true }),
  respelt("citext", ["name", "NAME"]),
  respelt("numeric", ["1.0", "1.00"]),
  respelt("float8", ["0", "-0"]),
];

/** One of these in a shard makes its whole stream text. */
export const TEXT_ONLY_CASES: Case[] = [
  values("aclitem", ["pg_monitor=r/pg_monitor", "=arw/pg_monitor"]),
  values("regclass", ["pg_class", "information_schema.tables"], { key: true }),
  values("regtype[]", ["{integer,citext}"]),
  values("isbn13", ["978-0-393-04002-9"], {
    key: true,
    ddl: "create extension if not exists isn schema extensions",
  }),
];

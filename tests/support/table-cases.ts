import { type Case, toasted } from "./cases.ts";
import { quote } from "./judge.ts";

const ODD_NAMES = [
  `Mixed "Case".with'quotes`,
  "100%s $1 $$ \\ :MEMBERS;--",
  "größe\nzwei",
  "x".repeat(63),
  "select",
  "t",
  "s",
];
/** Names that the worker's own statements might use. */
const PLAIN_NAMES = [
  "t",
  "s",
  "o",
  "ordinality",
  "kept",
  "copies",
  "c0",
  "k0",
  "label",
  "count",
  "sum",
  "place",
];

const churn = (table: string, n: number) => [
  `insert into ${table} (id, v) values (${n * 10}, 0), (${n * 10 + 1}, 0)`,
  `update ${table} set v = v + ${n}`,
  `delete from ${table} where id = ${(n - 1) * 10}`,
];

/** Tables (id, v) that get inserts, updates and deletes. */
function churned(name: string, tables: string[], ddl: string): Case {
  const rows = tables.map((table) => `insert into ${table} (id, v) values (0, 0), (1, 1);`);
  return {
    name,
    setup: `${ddl}; ${rows.join("")}`,
    changes: (n) => tables.flatMap((table) => churn(table, n)),
  };
}

export const TABLE_CASES: Case[] = [
  {
    name: "no key: equal rows, NULLs, and columns with no equality",
    setup: `create table bag (a integer, j json, p point);
      insert into bag select a, j::json, p::point from (values (1, '{}', '(1,2)'), (null, null, null), (2, null, '(0,0)')) v (a, j, p), generate_series(1, 20)`,
    changes: (n) => [
      "delete from bag where ctid = (select min(ctid) from bag where a = 1)",
      "delete from bag where ctid = (select min(ctid) from bag where a is null and j is null)",
      `update bag set j = '[${n}]' where ctid = (select min(ctid) from bag where a = 2 and j is null)`,
      "insert into bag values (3, null, null), (3, null, null); update bag set a = a where a = 3",
    ],
  },
  {
    name: "no columns",
    setup: "create table bare (); insert into bare select from generate_series(1, 5)",
    changes: () => [
      "insert into bare select from generate_series(1, 3)",
      "delete from bare where ctid = (select min(ctid) from bare)",
    ],
  },
  {
    name: "only key columns",
    setup: "create table links (a integer, b text, primary key (b, a)); insert into links values (0, 'x')",
    changes: (n) => [
      `insert into links values (${n}, 'y')`,
      `update links set a = ${n} where b = 'x'`,
      "update links set a = a",
    ],
  },
  { name: "an empty table", setup: "create table unused (id integer primary key)", changes: () => [] },
  {
    name: "two rows swap a unique value, or a range under an exclusion constraint",
    setup: `create table seats (id integer primary key, seat integer unique); insert into seats values (1, 1), (2, 2);
      create table slots (id integer primary key, during int4range, exclude using gist (during with &&) deferrable);
      insert into slots values (1, '[1,2)'), (2, '[2,3)')`,
    changes: () => [
      "update seats set seat = -seat; update seats set seat = 3 + seat",
      "update slots set during = int4range(3 - lower(during), 4 - lower(during))",
    ],
  },
  {
    name: "a deferrable key, and a deferrable unique column",
    setup: `create table ranks (id integer primary key deferrable initially deferred, v text); insert into ranks values (1, 'a'), (2, 'b'), (3, 'c');
      create table places (id integer primary key, place integer unique deferrable); insert into places values (1, 1), (2, 2)`,
    changes: () => ["update ranks set id = id + 1", "update places set place = 3 - place"],
  },
  {
    name: "a key changes, and one is deleted and inserted in one transaction",
    setup:
      "create table rekeyed (id integer primary key, v integer); insert into rekeyed values (0, 0), (100, 0)",
    changes: (n) => [
      `update rekeyed set id = ${n} where id = ${n - 1}; insert into rekeyed values (${n - 1}, -1)`,
      `delete from rekeyed where id = 100; insert into rekeyed values (100, ${n})`,
      "insert into rekeyed values (200, 0); delete from rekeyed where id = 200",
      "begin; delete from rekeyed; rollback",
      `begin; savepoint s; delete from rekeyed; rollback to s; insert into rekeyed values (-${n}, 0); commit`,
    ],
  },
  churned(
    "generated columns, also as the key and without one",
    ["computed", "computed_bag", "computed_key"],
    `create table computed (twice integer generated always as (v * 2) stored, id integer primary key, v integer);
     create table computed_bag (id integer, twice integer generated always as (v * 2) stored, v integer);
     create table computed_key (id integer, v integer, k integer generated always as (id + 1) stored primary key)`,
  ),
  {
    name: "identity columns",
    setup: `create table numbered (id integer generated always as identity primary key, v integer);
      create table ticketed (id integer primary key, ticket integer generated always as identity, v integer)`,
    changes: (n) => [
      `insert into numbered overriding system value values (${n}, 0); insert into ticketed overriding system value values (${n}, ${n}, 0)`,
      "update numbered set v = v + 1; update ticketed set v = v + 1",
    ],
  },
  churned(
    "dropped columns, and a default that is not stored in the rows",
    ["gappy"],
    `create table gappy (a integer, id integer primary key, b text, v integer); insert into gappy values (5, 5, 'b', 5);
     alter table gappy drop a, drop b, add later text default 'missing'`,
  ),
  churned(
    "every replica identity",
    ["by_nothing", "by_full", "by_index", "by_unique", "by_nullable", "by_including"],
    `create table by_nothing (id integer primary key, v integer); alter table by_nothing replica identity nothing;
     create table by_full (id integer primary key, v integer); alter table by_full replica identity full;
     create table by_index (id integer primary key, v integer not null); create unique index by_both on by_index (v, id);
     alter table by_index replica identity using index by_both;
     create table by_unique (id integer not null unique, v integer); create table by_nullable (id integer unique, v integer);
     create table by_including (id integer, v integer, primary key (id) include (v))`,
  ),
  {
    name: "partitions on two levels, with their own column order, and rows that change partition",
    setup: `create table parted (id integer, side integer, big text, primary key (id, side)) partition by list (side);
      create table parted_0 (big text, side integer not null, id integer not null); alter table parted attach partition parted_0 for values in (0);
      create table parted_1 partition of parted for values in (1) partition by hash (id);
      create table parted_1a partition of parted_1 for values with (modulus 2, remainder 0);
      create table parted_1b partition of parted_1 for values with (modulus 2, remainder 1);
      create table parted_rest partition of parted default; create index on parted (side);
      create table parted_notes (id integer, side integer, foreign key (id, side) references parted on update cascade);
      insert into parted select i, i % 3, ${toasted("i")} from generate_series(1, 9) i; insert into parted_notes select id, side from parted`,
    changes: (n) => [
      "update parted set side = (side + 1) % 3",
      `insert into parted_0 values ('direct', 0, ${n * 10})`,
    ],
  },
  churned(
    "inheritance, with a column that the parent got later",
    ["parent", "child"],
    `create table parent (id integer primary key); create table child (own text default 'own') inherits (parent);
     alter table parent add v integer`,
  ),
  churned(
    "triggers and rules fire once, also those enabled ALWAYS or for REPLICA",
    ["watched", "ruled"],
    `create table watched (id integer primary key, v integer); create table ruled (id integer primary key, v integer);
     create table trail (what text);
     create function note() returns trigger language plpgsql set search_path from current as
       $$ begin insert into trail values (tg_name || tg_op); return null; end $$;
     create function bump() returns trigger language plpgsql as $$ begin new.v := new.v + 1; return new; end $$;
     create trigger plain after insert or update or delete on watched for each row execute function note();
     create trigger always after insert or update or delete on watched for each row execute function note();
     create trigger replica after insert or update or delete on watched for each statement execute function note();
     create trigger off after insert on watched for each row execute function note();
     create trigger bump before insert or update on watched for each row execute function bump();
     create constraint trigger late after insert or update on watched initially deferred for each row execute function note();
     alter table watched enable always trigger always, enable replica trigger replica, disable trigger off,
       enable always trigger bump, enable always trigger late;
     create rule plain as on insert to ruled do also insert into trail values ('plain rule');
     create rule always as on update to ruled do also insert into trail values ('always rule');
     create rule replica as on delete to ruled do instead nothing;
     alter table ruled enable always rule always, enable replica rule replica`,
  ),
  churned(
    "a partitioned table's trigger that is enabled ALWAYS",
    ["stamped"],
    `create table stamped (id integer primary key, v integer) partition by range (id); create table stamped_all partition of stamped default;
     create function stamp() returns trigger language plpgsql as $$ begin new.v := new.v + 1; return new; end $$;
     create trigger stamp before insert or update on stamped for each row execute function stamp();
     alter table stamped enable always trigger stamp`,
  ),
  {
    name: "foreign keys that cascade and form a cycle",
    setup: `create table hens (id integer primary key, egg integer);
      create table eggs (id integer primary key, hen integer references hens on delete cascade on update cascade);
      alter table hens add foreign key (egg) references eggs on delete set null deferrable initially deferred`,
    changes: (n) => [
      `insert into hens values (${n}, ${n}), (${n + 100}, ${n}); insert into eggs values (${n}, ${n}), (${n + 100}, ${n + 100})`,
      `update hens set id = -id where id = ${n + 100}`,
      `delete from hens where id = ${n - 1}`,
    ],
  },
  {
    name: "rows that break a constraint that is NOT VALID",
    setup: `create domain small as integer; create table lax (id integer primary key, v integer, s small, other integer);
      insert into lax values (0, -1, 1000, 404);
      alter table lax add check (v >= 0) not valid, add foreign key (other) references lax not valid;
      alter domain small add check (value < 10) not valid`,
    changes: (n) => [`insert into lax values (${n}, 1, 1, 0)`],
  },
  churned(
    "checks, defaults and indexes that call the shard's functions",
    ["checked"],
    `create function half(integer) returns integer immutable language sql return $1 / 2;
     create table checked (id integer primary key, v integer check (half(v) >= 0), d integer default half(8));
     create unique index on checked (half(id * 2)) where v >= 0`,
  ),
  churned(
    "row-level security that is forced and hides every row",
    ["secret"],
    `create table secret (id integer primary key, v integer); create policy nobody on secret using (false);
     alter table secret enable row level security, force row level security`,
  ),
  churned(
    "views, comments, statistics, grants and storage settings",
    ["adorned"],
    `create table adorned (id integer primary key, v integer) with (fillfactor = 50); create view adorned_view as select * from adorned;
     create materialized view adorned_later as select * from adorned_view with no data; create index on adorned_later (v);
     create statistics adorned_stats on id, v from adorned; alter table adorned alter v set statistics 5, cluster on adorned_pkey;
     comment on table adorned is 'it''s here'; comment on index adorned_pkey is 'key'; grant select (v), insert on adorned to pg_monitor;
     create sequence unowned start 5 increment -1 maxvalue 10`,
  ),
  {
    name: "TRUNCATE between other writes",
    setup:
      "create table emptied (id integer primary key); create table emptied_bag (id integer); insert into emptied values (0)",
    changes: (n) => [
      `insert into emptied values (-1); truncate emptied, emptied_bag; insert into emptied values (0), (${n}); insert into emptied_bag values (${n})`,
    ],
  },
  {
    name: "names with quotes, capitals, dots, %, non-ASCII or 63 bytes",
    setup: ODD_NAMES.map(quote)
      .map((name) => `create table ${name} (${name} integer primary key, v integer);`)
      .join(""),
    changes: (n) =>
      ODD_NAMES.map(quote).map(
        (name) =>
          `update ${name} set v = ${n}; insert into ${name} values (${n}), (-${n}); delete from ${name} where ${name} = ${1 - n}`,
      ),
  },
  churned(
    "columns named like aliases",
    ["aliased", "aliased_bag"],
    `create table aliased (id integer primary key, v integer, ${PLAIN_NAMES.map((name) => `${name} integer default 1`)});
     create table aliased_bag (like aliased including defaults)`,
  ),
];

export const CASES_FROM_18: Case[] = [
  churned(
    "a virtual column, and named NOT NULL constraints",
    ["virtual"],
    `create table virtual (twice integer generated always as (v * 2) virtual, id integer primary key, v integer constraint needed not null,
       w integer default 0); alter table virtual add constraint unproved not null w not valid`,
  ),
  {
    name: "a temporal key",
    setup: `create table temporal (id int4range, during int4range, v integer, primary key (id, during without overlaps));
      insert into temporal values ('[1,2)', '[0,1)', 0)`,
    changes: (n) => [
      `insert into temporal values ('[1,2)', '[${n},${n + 1})', 0)`,
      `update temporal set v = ${n}`,
    ],
  },
];

/** A shard in three steps, so that a peer can be given its tables with or without the secondary indexes. */
export interface Dataset {
  tables: string;
  rows: string;
  keys: string;
  indexes: string;
}

const series = (count: number) => `from generate_series(1, ${Math.round(count)}) n`;
const AGO = "now() - make_interval(secs => n)";

/** At scale 1: 3.5 million rows of 1,000 tenants in three tables, about 750 MB with its seven indexes. */
export function shop(scale: number): Dataset {
  const [accounts, others] = [500_000 * scale, 1_500_000 * scale];
  return {
    tables: `
      create table accounts (tenant_id integer not null, id bigint not null, email text not null, name text,
                             balance numeric(14, 2) not null, created_at timestamptz not null);
      create table orders (tenant_id integer not null, id bigint not null, account_id bigint not null, status text not null,
                           total numeric(12, 2), note text, created_at timestamptz not null);
      create table events (tenant_id integer not null, id bigint not null, kind text not null, payload jsonb,
                           at timestamptz not null)`,
    rows: `
      insert into accounts select n % 1000, n, format('u%s@example.com', n), md5(n::text), n % 100000 / 7.0, ${AGO}
        ${series(accounts)};
      insert into orders select n % 1000, n, n % ${Math.round(accounts)}, ('{new,paid,sent}'::text[])[n % 3 + 1],
        n % 9000 / 3.0, md5(n::text) || md5(n::text), ${AGO} ${series(others)};
      insert into events select n % 1000, n, 'k' || n % 20,
        jsonb_build_object('a', n, 'b', md5(n::text), 'c', array[1, 2, n % 7]), ${AGO} ${series(others)}`,
    keys: ["accounts", "orders", "events"]
      .map((table) => `alter table ${table} add primary key (tenant_id, id)`)
      .join(";"),
    indexes: `
      create unique index on accounts (tenant_id, email);
      create index on orders (tenant_id, account_id);
      create index on orders (tenant_id, created_at);
      create index on events (tenant_id, at)`,
  };
}

function oneTable(columns: string, values: string, rows: number): Dataset {
  return {
    tables: `create table items (${columns})`,
    rows: `insert into items select ${values} ${series(rows)}`,
    keys: "alter table items add primary key (id)",
    indexes: "",
  };
}

/** What the writers of `load.ts` update. */
export function counters(rows: number): Dataset {
  return oneTable("id integer not null, hits bigint not null, label text", "n, 0, md5(n::text)", rows);
}

const forEachTable = (count: number, statement: string) =>
  `do $$ begin for i in 1 .. ${count} loop execute format($s$${statement}$s$, i); commit; end loop; end $$`;

export const SHAPES: Record<string, Dataset> = {
  "one table of 5 million rows": oneTable(
    "id bigint not null, a integer, b text",
    "n, n % 977, md5(n::text)",
    5e6,
  ),
  "2,000 tables of 50 rows": {
    tables: forEachTable(2000, "create table t%s (id integer not null, a integer)"),
    rows: forEachTable(2000, `insert into t%s select n, n ${series(50)}`),
    keys: forEachTable(2000, "alter table t%s add primary key (id)"),
    indexes: "",
  },
  "5,000 TOASTed rows of 64 kB": oneTable(
    "id integer not null, body text",
    "n, (select string_agg(md5(n || ' ' || part), '') from generate_series(1, 2048) part)",
    5000,
  ),
  "2 million random uuid keys": oneTable("id uuid not null, b text", "gen_random_uuid(), md5(n::text)", 2e6),
};

import type { Database } from "@reshard/testkit";
import { toasted } from "../support/cases.ts";
import type { App } from "./stage.ts";

/** Orders with children and keyless grandchildren, notes with large values, and a partitioned table of each class. */
export const SHOP = `
  create table orders (id integer primary key, tenant integer, big text, v integer default 0);
  create table lines (id integer primary key, o integer references orders on delete cascade on update cascade, big text, v integer default 0);
  create table marks (l integer references lines on delete cascade on update cascade, mark json);
  create table notes (id integer primary key, tenant text, big text, v integer default 0);
  create table visits (tenant bigint, day integer) partition by range (day);
  create table visits_early partition of visits for values from (0) to (10);
  create table visits_late partition of visits for values from (10) to (20);
  create table parcels (id integer, o integer references orders on delete cascade on update cascade, day integer, primary key (id, day)) partition by range (day);
  create table parcels_early partition of parcels for values from (0) to (10);
  create table parcels_late partition of parcels for values from (10) to (20);`;

export const SHOP_LAYOUT = {
  tables: {
    orders: "tenant",
    lines: { via: "orders" },
    marks: { via: "lines" },
    notes: "tenant",
    visits: "tenant",
    parcels: { via: "orders" },
  },
};

/** A row in every table, all with the same id. */
export const order = (id: number, tenant: number | null) => `
  insert into orders values (${id}, ${tenant}, ${toasted(id)}); insert into lines values (${id}, ${id}, ${toasted(-id)});
  insert into marks values (${id}, '{}'), (${id}, '{}'); insert into notes values (${id}, ${tenant}, ${toasted(id)});
  insert into visits values (${tenant}, ${id % 20}); insert into parcels values (${id}, ${id}, ${id % 20});`;

/** The rows of some tenants, or all. A row that lacks its parent is always among them. */
export async function shopRows(app: App, node: Database, tenants?: (number | null)[]): Promise<string[]> {
  const wanted = tenants
    ? `coalesce(tenant, 'null') = any('{${tenants.map((tenant) => `"${tenant}"`)}}')`
    : "true";
  const found = await app.query(
    node,
    `select name || ' ' || regexp_replace(text, '\\w{200,}', md5(text)) as text from (
       select 'order', r::text, tenant::text, false from orders r
       union all select 'note', n::text, tenant, false from notes n
       union all select 'visit', s::text, tenant::text, false from visits s
       union all select 'line', n::text, tenant::text, n.o is not null and r.id is null from lines n left join orders r on r.id = n.o
       union all select 'parcel', p::text, tenant::text, r.id is null from parcels p left join orders r on r.id = p.o
       union all select 'mark', m::text, tenant::text, n.id is null from marks m left join lines n on n.id = m.l left join orders r on r.id = n.o
     ) rows (name, text, tenant, orphan) where orphan or ${wanted}`,
  );
  return found.map(({ text }) => text).sort();
}

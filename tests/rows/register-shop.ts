import { shardOf } from "@reshard/shardmap";

/** A small application with a table of every class. */
export const SHOP = `
  create table plans (id int primary key, name text);
  create table orders (id bigserial primary key, tenant_id int, plan int references plans, note text unique);
  create table lines (id bigserial primary key,
    order_id bigint references orders on delete cascade deferrable initially immediate, amount int);
  create table notes (id bigserial primary key, line_id bigint references lines on delete cascade);
  create table events (tenant_id text, day int) partition by range (day);
  create table events_early partition of events for values from (0) to (100);
  create table migrations (name text);
  insert into plans values (1, 'free');`;

export const layout = {
  kind: "rows",
  tables: {
    "public.orders": "tenant_id",
    "public.lines": { via: "public.orders" },
    "public.notes": { via: "public.lines" },
    "public.events": "tenant_id",
  },
  reference: ["public.plans"],
  local: ["public.migrations"],
};

export const routing = { kind: "hash", hash: "hashtext", shards: 8 } as const;
export const shop = { name: "shop", layout, routing };

/** The tenants that a split by hash mod 2 puts on the first node (0) or the second (1). */
export const tenantsOn = (node: number) =>
  Array.from({ length: 40 }, (_, i) => i + 1).filter((tenant) => shardOf(routing, tenant) % 2 === node);

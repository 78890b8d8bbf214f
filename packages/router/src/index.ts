export { ReshardError, type ShardKey, type ShardMap } from "@reshard/shardmap";
export type { Address, ShardNumber } from "./locator.ts";
export type { Observer } from "./observer.ts";
export type { RouterOptions } from "./options.ts";
export { type PromClient, prometheusObserver } from "./prometheus.ts";
export type { Statement } from "./query.ts";
export { createRouter, type Router } from "./router.ts";
export type { Aggregate } from "./scatter/aggregate.ts";
export type { OrderBy } from "./scatter/order.ts";
export type { Page, Scatter } from "./scatter/scatter.ts";
export type { ScatterOptions } from "./scatter/source.ts";
export { Lookup, type LookupOptions } from "./tables/lookup.ts";
export { type LookupValues, lookupTablesSql } from "./tables/lookup-tables.ts";
export {
  type DeliverOptions,
  type Handlers,
  type Message,
  Outbox,
  outboxTablesSql,
} from "./tables/outbox.ts";
export type { StoredKey, TableOptions, TableSqlOptions } from "./tables/store.ts";
export type { TransactionOptions } from "./transaction.ts";

export { ReshardError, type ShardKey, type ShardMap } from "@reshard/shardmap";
export type { Statement } from "./client/query.ts";
export type { TransactionOptions } from "./client/transaction.ts";
export type { Address, ShardNumber } from "./core/locator.ts";
export type { Observer } from "./core/options.ts";
export { type PromClient, prometheusObserver } from "./prometheus.ts";
export { createRouter, type Router, type RouterOptions } from "./router.ts";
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

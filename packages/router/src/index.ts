export { ReshardError, type ShardKey, type ShardMap } from "@reshard/shardmap";
export type { Address, ShardNumber } from "./locator.ts";
export type { Observer } from "./observer.ts";
export type { RouterOptions } from "./options.ts";
export type { Statement } from "./query.ts";
export { createRouter, type Router } from "./router.ts";
export type { TransactionOptions } from "./transaction.ts";

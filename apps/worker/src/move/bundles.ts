import type { MovingTable } from "./table.ts";

const SMALL_BYTES = 64 * 1024;
const MOST_PER_BUNDLE = 50;
/** So that the connections share the work evenly, and a crash loses little of it. */
const LEAST_BUNDLES = 60;

/** Groups work on tables so small and so many that a transaction for each would cost more than the work. */
export function bundles<Item>(items: Item[], bytesOf: (item: Item) => number): Item[][] {
  const { big = [], small = [] } = Object.groupBy(items, (item) =>
    bytesOf(item) > SMALL_BYTES ? "big" : "small",
  );
  const size = Math.min(Math.floor(small.length / LEAST_BUNDLES), MOST_PER_BUNDLE);
  if (size < 2) return items.map((item) => [item]);
  return [...big.map((item) => [item]), ...Map.groupBy(small, (_, i) => Math.floor(i / size)).values()];
}

/**
 * A table that serves the application on the target may be big there. And holding it while waiting for another could
 * deadlock with the application's DDL, as could the lock under which a table's replica triggers are off.
 */
export function goesAlone({ inUse, scope, replicaHooks }: MovingTable): boolean {
  return inUse || Boolean(scope?.shared) || replicaHooks.length > 0;
}

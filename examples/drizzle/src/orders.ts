import type { Router, ShardKey } from "@reshard/router";
import { and, eq, gte } from "drizzle-orm";
import { drizzle, type NodePgDatabase } from "drizzle-orm/node-postgres";
import { bigint, boolean, numeric, pgTable, QueryBuilder } from "drizzle-orm/pg-core";
import type pg from "pg";

export const orders = pgTable("orders", {
  tenantId: bigint("tenant_id", { mode: "bigint" }).notNull(),
  id: bigint({ mode: "bigint" }).generatedAlwaysAsIdentity(),
  total: numeric().notNull(),
  refunded: boolean().notNull().default(false),
});

/** The router begins and commits the transaction, so `db` has no `transaction` of its own. */
export function onShard<T>(
  router: Router,
  key: ShardKey,
  use: (db: Omit<NodePgDatabase, "transaction">) => T,
) {
  return router.transaction(key, (client) => use(drizzle({ client: client as pg.PoolClient })));
}

export function placeOrder(router: Router, tenantId: bigint, total: string) {
  return onShard(
    router,
    tenantId,
    async (db) => (await db.insert(orders).values({ tenantId, total }).returning())[0],
  );
}

export function refund(router: Router, tenantId: bigint, id: bigint): Promise<boolean> {
  return onShard(router, tenantId, async (db) => {
    const standing = and(eq(orders.tenantId, tenantId), eq(orders.id, id), eq(orders.refunded, false));
    return (await db.update(orders).set({ refunded: true }).where(standing)).rowCount === 1;
  });
}

/** Across shards, Drizzle writes the SELECT and the router runs it. */
export function countFrom(router: Router, total: string): Promise<number> {
  const { sql, params } = new QueryBuilder().select().from(orders).where(gte(orders.total, total)).toSQL();
  return router.scatter(sql, params).count();
}

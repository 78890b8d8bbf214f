import type { Router } from "@reshard/router";

export interface Order {
  tenant_id: string;
  id: string;
  total: string;
  refunded: boolean;
}

/** One statement is one round trip, and follows its shard through a move. */
export async function placeOrder(router: Router, tenant: bigint, total: string): Promise<Order | undefined> {
  const sql = "insert into orders (tenant_id, total) values ($1, $2) returning *";
  return (await router.query<Order>(tenant, sql, [tenant, total])).rows[0];
}

/** The callback gets an ordinary `pg` client. It may run again, so it only talks to the database. */
export function refund(router: Router, tenant: bigint, id: string): Promise<boolean> {
  return router.transaction(tenant, async (client) => {
    const where = "where tenant_id = $1 and id = $2";
    const { rows } = await client.query<Order>(`select * from orders ${where} for update`, [tenant, id]);
    if (rows[0]?.refunded !== false) return false;
    await client.query(`update orders set refunded = true ${where}`, [tenant, id]);
    return true;
  });
}

const standing = (router: Router) => router.scatter<Order>("select * from orders where not refunded");

export function biggestOrders(router: Router, limit: number): Promise<Order[]> {
  return standing(router).rows({ orderBy: [{ column: "total", direction: "desc" }], limit });
}

export function revenue(router: Router) {
  return standing(router).aggregate({ orders: { count: "*" }, total: { sum: "total" } });
}

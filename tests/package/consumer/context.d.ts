// What the manual's examples take from the application around them, or from an earlier example.
import type { Router, RouterOptions } from "reshard/router";

declare global {
  const router: Router;
  const options: RouterOptions;
  const createRouter: typeof import("reshard/router").createRouter;
  const shardedIdSql: typeof import("reshard/shardmap").shardedIdSql;
  const signal: AbortSignal;
  const tenant: string, email: string, next: string, body: string, id: string;
  const from: number, to: number, payer: number, payee: number, amount: number;
  const tenants: string[], schemas: string[];
  function legacyShardOf(key: unknown): number;
}

export type { Answer, Api, MoveCondition } from "./fleet/api.ts";
export { type Fleet, type FleetOptions, startFleet } from "./fleet/fleet.ts";
export { leftovers } from "./fleet/leftovers.ts";
export type { FleetNode, NodeOptions } from "./fleet/node.ts";
export { grantRole, type Role } from "./fleet/role.ts";
export { CLI, type Orchestrator } from "./fleet/services.ts";
export { type Child, run, startChild } from "./processes/child.ts";
export { makeScratch } from "./processes/scratch.ts";
export { processTree, signalAll, stillRunning } from "./processes/tree.ts";
export { serverUser } from "./processes/user.ts";
export { cached } from "./programs/cache.ts";
export { findChromium, findClient, findPostgres, findRedis, hasPostgres } from "./programs/find.ts";
export { type FaultyProxy, startProxy } from "./proxy/proxy.ts";
export { createDatabase, type Database, type Server, withSession } from "./servers/database.ts";
export { type PgBouncer, type PgBouncerOptions, startPgBouncer } from "./servers/pgbouncer.ts";
export {
  type PostgresOptions,
  type PostgresServer,
  QUIET,
  startPostgres,
  startSeveral,
} from "./servers/postgres.ts";
export { type RedisServer, startRedis } from "./servers/redis.ts";
export { sharedControl, sharedNodes, startSharedServers, takeRedis } from "./servers/shared.ts";
export { until } from "./until.ts";
export { type Audit, audit } from "./workload/audit.ts";
export { type Bank, type BankOptions, createBank } from "./workload/bank.ts";
export type { Gap, Journal, Write } from "./workload/journal.ts";
export { type OwnerWatch, watchOwners } from "./workload/owners.ts";
export { startWorkload, type Workload, type WorkloadOptions } from "./workload/workload.ts";

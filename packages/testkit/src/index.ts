// The kit extends the sandbox, and tests import both from here.
export * from "@reshard/sandbox";
export type { Answer, Api, MoveCondition } from "./fleet/api.ts";
export { type Fleet, type FleetOptions, startFleet } from "./fleet/fleet.ts";
export { leftovers } from "./fleet/leftovers.ts";
export type { FleetNode, NodeOptions } from "./fleet/node.ts";
export { grantRole, type Role } from "./fleet/role.ts";
export { CLI, type Orchestrator } from "./fleet/services.ts";
export { findChromium, findClient, findRedis, hasPostgres } from "./programs.ts";
export { type FaultyProxy, startProxy } from "./proxy/proxy.ts";
export { createDatabase, type Database, type Server } from "./servers/database.ts";
export { type PgBouncer, type PgBouncerOptions, startPgBouncer } from "./servers/pgbouncer.ts";
export { type RedisServer, startRedis } from "./servers/redis.ts";
export { QUIET, sharedControl, sharedNodes, startSharedServers, takeRedis } from "./servers/shared.ts";
export { type OwnerWatch, watchOwners } from "./workload/owners.ts";

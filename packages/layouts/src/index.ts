export { checkMove, notOwned, recheckMove } from "./check/index.ts";
export { checkJoinable } from "./check/replicas.ts";
export { claimShards, concedeShards } from "./claim.ts";
export { GENTLY, readDatabaseBytes } from "./counters.ts";
export { HOME_STANDBY_TIMEOUT_MS, homeNotReady } from "./keyspace-records.ts";
export type * from "./layout.ts";
export { layoutOf } from "./layout-of.ts";
export { inspect } from "./rows/inspect/index.ts";

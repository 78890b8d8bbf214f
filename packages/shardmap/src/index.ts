export { v7 as uuidv7 } from "uuid";
export * from "./error.ts";
export * from "./hashes.ts";
export { ID_EPOCH, type IdOptions } from "./ids/clock.ts";
export {
  createShardedIds,
  createSnowflake,
  readShardedId,
  readSnowflake,
  shardOfId,
} from "./ids/generators.ts";
export { shardedIdSql } from "./ids/sharded-sql.ts";
export * from "./inspection.ts";
export * from "./key.ts";
export * from "./layout.ts";
export * from "./map.ts";
export * from "./planning/problem.ts";
export * from "./planning/solve.ts";
export * from "./planning/timing.ts";
export * from "./routing.ts";
export * from "./rules/change.ts";
export * from "./rules/change-request.ts";
export {
  baseCount,
  directoryEntries,
  keyed as keyedRouting,
  regionBlocks,
  ringPoints,
} from "./rules/lookup.ts";
export { sortedRanges } from "./rules/ranges.ts";
export * from "./rules/schema.ts";
export * from "./rules/validate.ts";
export { microsOf, timeText } from "./time.ts";
export * from "./validate.ts";

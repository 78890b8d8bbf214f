export { v7 as uuidv7 } from "uuid";
export { ID_EPOCH, type IdOptions } from "./clock.ts";
export { createShardedIds, readShardedId, shardOfId } from "./sharded.ts";
export { shardedIdSql } from "./sharded-sql.ts";
export { createSnowflake, readSnowflake } from "./snowflake.ts";

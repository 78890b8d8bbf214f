export * from "./catalog/access.ts";
export * from "./catalog/dependencies.ts";
export * from "./catalog/fingerprint.ts";
export * from "./catalog/schemas.ts";
export * from "./catalog/tables.ts";
export * from "./connection.ts";
export * from "./definition/foundation.ts";
export * from "./definition/objects.ts";
export * from "./definition/pg-dump.ts";
export { createSchemaSql, ensureSchemaSql } from "./definition/privileges.ts";
export {
  backendPid,
  disconnect,
  ignoreUnheardErrors,
  isIdle,
  queryTogether,
  queryWithin,
  runOneStatement,
  socketOf,
} from "./driver/client.ts";
export { configOf } from "./driver/config.ts";
export { copyOut } from "./driver/copy-out.ts";
export * from "./errors.ts";
export * from "./locks.ts";
export * from "./migrate/migration.ts";
export * from "./migrate/record.ts";
export * from "./migrate/standalone.ts";
export * from "./migrate/statement.ts";
export * from "./migrate/undo-names.ts";
export * from "./retry.ts";
export * from "./sql.ts";

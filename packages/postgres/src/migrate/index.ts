export { type ApplyOptions, applyMigrations, type Place } from "./apply.ts";
export { evictCopy, findCopies, standsInTheWay } from "./copies.ts";
export { readDefinitions } from "./definitions.ts";
export { byName, type Migration, type MigrationFile, readMigrations } from "./migration.ts";
export { type Entry, findLayoutSchemas, readRecord, readRecords, standingOf } from "./record.ts";
export { findOwner } from "./session.ts";
export type { Statement } from "./statement.ts";
export type { Interceptor } from "./steps.ts";
export { classifyNames } from "./undo-names.ts";

export * from "./change.ts";
export * from "./change-request.ts";
export { regionBlocks } from "./geo.ts";
export { baseCount, directoryEntries, keyed as keyedRouting } from "./lookup.ts";
export { sortedRanges } from "./ranges.ts";
export { ringPoints } from "./ring.ts";
export * from "./schema.ts";
export * from "./validate.ts";

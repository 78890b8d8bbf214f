export * from "./error.ts";
export * from "./hashes.ts";
export * from "./inspection.ts";
export * from "./key.ts";
export * from "./layout.ts";
export * from "./map.ts";
export * from "./routing.ts";
export * from "./validate.ts";

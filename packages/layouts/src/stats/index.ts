export * from "./counters.ts";
export * from "./sample.ts";
export * from "./sizes.ts";

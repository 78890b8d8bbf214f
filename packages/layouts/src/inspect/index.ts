export * from "./fitness.ts";
export * from "./holdings.ts";
export * from "./inspect.ts";

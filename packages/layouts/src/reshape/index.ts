export * from "./keys.ts";
export * from "./transition.ts";

export * from "./group.ts";
export * from "./problem.ts";
export * from "./restraint.ts";
export * from "./solve.ts";
export * from "./window.ts";

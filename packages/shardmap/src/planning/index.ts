export * from "./problem.ts";
export * from "./solve.ts";
export * from "./window.ts";

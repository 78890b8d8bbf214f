export { withdraw } from "./balancer/look.ts";
export * from "./plans/commands.ts";
export { startRunner } from "./runner/index.ts";

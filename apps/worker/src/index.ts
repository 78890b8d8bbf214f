export { startRunner } from "./runner/index.ts";

import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { buildCommand } from "@reshard/packaging";

/**
 * Builds the `reshard` command as it is shipped, for the fleets of one run. They start it hundreds of times, and half
 * of each start from source would go on finding and linking modules.
 */
export default async function setup(): Promise<() => Promise<void>> {
  // Inside the clone, where the bundle finds the one library that it leaves out.
  const parent = join(import.meta.dirname, "../../node_modules/.cache/bundles");
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(`${parent}/`);
  await buildCommand(folder);
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  process.env.RESHARD_TEST_BUNDLE = join(folder, "reshard.js");
  return () => rm(folder, { recursive: true, force: true });
}

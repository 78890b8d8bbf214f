import { globSync } from "node:fs";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const ALL = ["{apps,packages}/*/src/**/*.test.ts", "tests/**/*.test.ts"];

/** What `pnpm test` runs, with only PostgreSQL and Redis. `pnpm test:full` runs every other file. */
const QUICK = globSync(
  [
    "{apps,packages}/*/src/**/*.test.ts",
    "tests/promises/*.test.ts",
    "tests/{api,imports,links,runbook}.test.ts",
    "tests/dashboard/offers.test.ts",
    "tests/router/{rules,tables}.test.ts",
    "tests/rows/{fence,hashes,router}.test.ts",
    "tests/rules/{changes,sql}.test.ts",
    "tests/upgrade/node-schema.test.ts",
  ],
  { cwd: import.meta.dirname, exclude: ["packages/router/src/pgbouncer.test.ts"] },
);

/** On a fresh clone vitest starts the largest files first. These are small and slow, and would run alone at the end. */
const SLOW =
  /tests\/(faults\/|promises\/|(hazards\/(stream-memory|values)|plans\/growth|upgrade\/upgrade|demo|property)\.test)/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig(({ mode }) => ({
  // The test kit builds on some packages whose tests use it. If they declared it, turbo would find a cycle.
  resolve: { alias: { "@reshard/testkit": join(import.meta.dirname, "packages/testkit/src/index.ts") } },
  test: {
    include: mode === "quick" ? QUICK : ALL,
    exclude: ["**/node_modules/**", ...(mode === "full" ? QUICK : [])],
    globalSetup: ["packages/testkit/src/global-setup.ts", "tests/support/bundle.ts"],
    // Node loads the source itself, from its compile cache, which is faster than Vite's transform.
    server: { deps: { external: [/\/(apps|packages)\/[^/]+\/src\/.*(?<!\.test)\.ts$/] } },
    env: { NODE_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache/node") },
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    // These only end a hang.
    testTimeout: 600_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
}));

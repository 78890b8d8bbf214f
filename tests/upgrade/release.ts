import { mkdirSync, realpathSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { createRouter } from "@reshard/router";
import { cached, run } from "@reshard/testkit";

const root = join(import.meta.dirname, "../..");

export interface Release {
  /** The file that runs its `reshard` command. */
  cli: string;
  createRouter: typeof createRouter;
}

/** A commit of this repository with the dependencies of its own lockfile, installed once into the cache folder. */
export async function installRelease(commit: string): Promise<Release> {
  const folder = realpathSync(await cached(`release-${commit}`, (folder) => install(commit, folder)));
  return {
    cli: join(folder, "apps/cli/src/main.ts"),
    // Node loads it, so that the test runner resolves none of its imports to today's packages.
    createRouter: createRequire(import.meta.url)(join(folder, "packages/router/src/index.ts")).createRouter,
  };
}

async function install(commit: string, folder: string): Promise<void> {
  const archive = `${folder}.tar`;
  await run("git", ["archive", `--output=${archive}`, commit], { cwd: root }).catch((cause) => {
    const remedy =
      "The upgrade test needs the full history: in a shallow clone, run `git fetch --unshallow`.";
    throw new Error(`Cannot read the released commit ${commit} from git. ${remedy}`, { cause });
  });
  mkdirSync(folder);
  await run("tar", ["-xf", archive, "-C", folder]);
  rmSync(archive);
  const flags = ["--prod", "--frozen-lockfile", "--ignore-scripts", "--prefer-offline"];
  await run(join(root, "node_modules/.bin/pnpm"), ["install", ...flags], { cwd: folder });
}

// Builds dist/ for `npm pack` and for an install from a git URL. It is JavaScript because npm runs it on the user's
// Node, in a clone where pnpm has installed nothing yet.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";

// npm builds a git dependency with `prepare`, which also runs after `prepack` and after every `pnpm install`.
if (process.env.npm_lifecycle_event !== "prepare" || !existsSync("node_modules/.pnpm")) {
  const { packageManager } = JSON.parse(readFileSync("package.json", "utf8"));
  // The options of the outer npm, such as --global or --dry-run, must not reach these commands.
  const outer =
    /^npm_config_(global|prefix|global_prefix|local_prefix|dry_run|omit|only|production)$|^NODE_ENV$/i;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !outer.test(name)));
  const pnpm = (...args) =>
    execFileSync("npx", ["-y", packageManager, ...args], { env, stdio: ["ignore", 2, 2] });
  rmSync("dist", { recursive: true, force: true });
  pnpm("install", "--frozen-lockfile");
  pnpm("run", "build");
}

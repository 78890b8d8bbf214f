// The files here are JavaScript because npm runs them on the user's Node, before anything is installed.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

export const manifestOf = (folder) => JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));

/** The workspace's packages that make up the one that users install. */
export const parts = ["apps", "packages"]
  .flatMap((group) => readdirSync(join(root, group)).map((name) => join(group, name)))
  .filter((folder) => existsSync(join(root, folder, "package.json")))
  .map((folder) => ({ folder, ...manifestOf(folder) }));

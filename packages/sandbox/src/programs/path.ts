import { existsSync, readdirSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

export function onPath(program: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, program)).filter((path) => existsSync(path));
}

/** The entries of a folder whose names match, as paths. */
export function entriesOf(folder: string, pattern: RegExp): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => pattern.test(name)).map((name) => join(folder, name));
}

import { readFileSync } from "node:fs";
import { MEMBERS, NAMESPACES, OWN_RELATIONS, RELATIONS } from "./schemas.ts";

const FRAGMENTS: Record<string, string> = { MEMBERS, NAMESPACES, OWN_RELATIONS, RELATIONS };

/** Reads a catalog query from a file, and fills in the fragments that it names, such as `:RELATIONS`. */
export function catalogQuery(file: URL): string {
  return readFileSync(file, "utf8").replace(
    /(?<!:):([A-Z_]+)/g,
    (text, name: string) => FRAGMENTS[name] ?? text,
  );
}

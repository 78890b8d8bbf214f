import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Plugin } from "rolldown";

const PACKAGE_FOLDER = /^\/.*\/node_modules\/(@[^/]+\/)?[^/]+/;
/** The last is where a library that is itself a bundle, such as Swagger UI, keeps the notices of its parts. */
const NOTICE_FILE = /^(licen[cs]e|notice|copying)|-bundle\.js\.LICENSE\.txt$/i;

/** Some packages have their licence only as a section of the README. */
function fromReadme(folder: string): string | undefined {
  const readme = readdirSync(folder).find((file) => /^readme/i.test(file));
  return readme && /^#+ *licen[cs]e.*/ims.exec(readFileSync(join(folder, readme), "utf8"))?.[0].trim();
}

function noticeOf(folder: string): string {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder)
    .filter((file) => NOTICE_FILE.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8").trim());
  if (!license && texts.length === 0) throw new Error(`${name} is bundled, but names no licence`);
  if (texts.length === 0) texts.push(fromReadme(folder) ?? `By ${author?.name ?? author ?? "its authors"}.`);
  return [`${name} ${version}${license ? ` (${license})` : ""}`, ...texts].join("\n\n");
}

/** Writes the licence of each library that has code in the bundle, or a file in `used`. */
export function notices(used: Set<string>): Plugin {
  return {
    name: "notices",
    generateBundle(_options, bundle) {
      const modules = Object.values(bundle).flatMap((file) => (file.type === "chunk" ? file.moduleIds : []));
      const folders = new Set([...modules, ...used].flatMap((path) => PACKAGE_FOLDER.exec(path)?.[0] ?? []));
      const source = [...new Set([...folders].map(noticeOf))].sort().join(`\n\n${"-".repeat(80)}\n`);
      this.emitFile({ type: "asset", fileName: "THIRD-PARTY-NOTICES.txt", source: `${source}\n` });
    },
  };
}

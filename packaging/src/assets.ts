import { globSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { type Plugin, type PluginContext, RolldownMagicString } from "rolldown";
import type { ESTree } from "rolldown/utils";

interface Reference {
  node: ESTree.Span;
  kind: "url" | "resolve" | "other";
  target: string;
}

const isMeta = (node: ESTree.Node | undefined, property: string) =>
  node?.type === "MemberExpression" &&
  node.object.type === "MetaProperty" &&
  node.property.type === "Identifier" &&
  node.property.name === property;

/** Every use of `import.meta` in a syntax tree. */
function* referencesIn(value: unknown): Generator<Reference> {
  if (typeof value !== "object" || value === null) return;
  const node = value as ESTree.Node;
  if (node.type === "NewExpression" || node.type === "CallExpression") {
    const [first, second] = node.arguments;
    const kind = isMeta(node.callee, "resolve") ? "resolve" : isMeta(second, "url") && "url";
    if (kind && first?.type === "Literal") return yield { node, kind, target: String(first.value) };
  }
  if (node.type === "MetaProperty" && node.meta.name === "import") yield { node, kind: "other", target: "" };
  for (const child of Object.values(node)) yield* referencesIn(child);
}

/**
 * Puts the files that our code names into the bundle, and points the code at them. It knows two forms:
 * `new URL("file or folder/", import.meta.url)` and `import.meta.resolve("package/file")`. A TypeScript file
 * is taken for a program, and bundled. Any other use of `import.meta` fails the build, as it would break in the package.
 */
export function assets(root: string, used: Set<string>): Plugin {
  /** Returns the path in the bundle, whose chunks all lie side by side at its top. */
  function emit(context: PluginContext, path: string): string {
    if (path.endsWith(".ts")) {
      const fileName = relative(root, path).replaceAll("/", "-").replace(/ts$/, "js");
      context.emitFile({ type: "chunk", id: path, fileName, preserveSignature: "strict" });
      return fileName;
    }
    used.add(path);
    const place = join("assets", relative(root, path).split("node_modules/").at(-1) ?? basename(path));
    const isFolder = statSync(path).isDirectory();
    for (const name of isFolder ? globSync("**/*.*", { cwd: path }) : [""])
      context.emitFile({
        type: "asset",
        fileName: join(place, name),
        source: readFileSync(join(path, name)),
      });
    return isFolder ? `${place}/` : place;
  }

  return {
    name: "assets",
    transform: {
      filter: { id: { include: /\.ts$/, exclude: /node_modules/ }, code: "import.meta" },
      async handler(code, id) {
        const edited = new RolldownMagicString(code);
        for (const { node, kind, target } of referencesIn(this.parse(code, { lang: "ts" }))) {
          if (kind === "other")
            return this.error(
              'Name a file as new URL("literal", import.meta.url), so that it is bundled.',
              node.start,
            );
          const path = kind === "url" ? resolve(dirname(id), target) : (await this.resolve(target, id))?.id;
          if (!path) return this.error(`Cannot resolve ${target}`, node.start);
          const url = `new URL(${JSON.stringify(emit(this, path))}, import.meta.url)`;
          edited.overwrite(node.start, node.end, kind === "url" ? url : `${url}.href`);
        }
        return { code: edited.toString(), map: null };
      },
    },
  };
}

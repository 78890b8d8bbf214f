import { registerHooks } from "node:module";

/** Node parses drizzle's huge list of exports anew for each of its own relative imports, which doubles the start's time. */
export async function loadServices() {
  const shortCut = registerHooks({
    resolve: (specifier, context, next) =>
      /^\..*\.js$/.test(specifier) &&
      /\/node_modules\/drizzle-orm\/(?!.*node_modules).*\.js$/.test(context.parentURL ?? "")
        ? { url: new URL(specifier, context.parentURL).href, format: "module", shortCircuit: true }
        : next(specifier, context),
  });
  try {
    return await import("./services.ts");
  } finally {
    shortCut.deregister();
  }
}

import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";

const files: [route: string, type: string, file: URL][] = [
  ["/docs", "text/html", new URL("page.html", import.meta.url)],
  ["/docs/page.js", "text/javascript", new URL("page.js", import.meta.url)],
  [
    "/docs/swagger-ui.js",
    "text/javascript",
    new URL(import.meta.resolve("swagger-ui-dist/swagger-ui-bundle.js")),
  ],
  ["/docs/swagger-ui.css", "text/css", new URL(import.meta.resolve("swagger-ui-dist/swagger-ui.css"))],
];

const policy =
  "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; form-action 'none'; frame-ancestors 'none'";

/** The page that shows the OpenAPI document. It is an empty frame until it is given a token. */
export function serveReference(api: FastifyInstance): void {
  for (const [route, type, file] of files) {
    let content: Promise<Buffer> | undefined;
    api.get(route, { config: { public: true } }, (_request, reply) => {
      reply.type(`${type}; charset=utf-8`).header("content-security-policy", policy);
      content ??= readFile(file);
      return content;
    });
  }
}

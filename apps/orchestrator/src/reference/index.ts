import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";

const own = (name: string) => () => new URL(name, import.meta.url);
const swaggerUi = (name: string) => () =>
  new URL(`static/${name}`, import.meta.resolve("@fastify/swagger-ui"));

const files: [route: string, type: string, find: () => URL][] = [
  ["/docs", "text/html", own("page.html")],
  ["/docs/page.js", "text/javascript", own("page.js")],
  ["/docs/swagger-ui.js", "text/javascript", swaggerUi("swagger-ui-bundle.js")],
  ["/docs/swagger-ui.css", "text/css", swaggerUi("swagger-ui.css")],
];

const policy =
  "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; form-action 'none'; frame-ancestors 'none'";

/** The page that shows the OpenAPI document. It is an empty frame until it is given a token. */
export function serveReference(api: FastifyInstance): void {
  for (const [route, type, find] of files) {
    let content: Promise<Buffer> | undefined;
    api.get(route, { config: { public: true } }, (_request, reply) => {
      reply.type(`${type}; charset=utf-8`).header("content-security-policy", policy);
      content ??= readFile(find());
      return content;
    });
  }
}

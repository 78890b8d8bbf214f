import { readFile } from "node:fs/promises";
import type { RouteOptions } from "fastify";
import { z } from "zod";
import type { Api } from "../http/api.ts";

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

/** A page or one of its files, as against a route of the API. */
const isAsset = ({ config, schema }: RouteOptions) => config?.public && !schema?.response;

/** Describes the routes that are added after it. The page is an empty frame until it is given a token. */
export function serveReference(api: Api): void {
  const routes: RouteOptions[] = [];
  api.addHook("onRoute", (route) => {
    if (route.method !== "HEAD" && !isAsset(route)) routes.push({ ...route });
  });

  let document: Promise<Record<string, unknown>> | undefined;
  const schema = {
    description: "This description of the API",
    response: { 200: z.record(z.string(), z.unknown()) },
  };
  api.get("/openapi.json", { schema }, () => {
    document ??= import("./openapi.ts").then(({ describeRoutes }) => describeRoutes(routes));
    return document;
  });

  for (const [route, type, find] of files) {
    let content: Promise<Buffer> | undefined;
    api.get(route, { config: { public: true } }, (_request, reply) => {
      reply.type(`${type}; charset=utf-8`).header("content-security-policy", policy);
      content ??= readFile(find());
      return content;
    });
  }
}

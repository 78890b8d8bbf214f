import swagger from "@fastify/swagger";
import { moveErrorSchema } from "@reshard/control";
import Fastify, { type RouteOptions } from "fastify";
import { jsonSchemaTransform, serializerCompiler, validatorCompiler } from "fastify-type-provider-zod";
import { z } from "zod";
import manifest from "../../package.json" with { type: "json" };
import { onlyReads } from "../http/tokens.ts";

const description = `Moves logical shards between live PostgreSQL servers.

- The read token allows only GET.
- A list takes \`limit\` and \`offset\`, and a full page has a \`Link\` header to the next.
- 64-bit numbers travel as strings.
- Every error is \`{code, message, hint}\`.`;

const user = z.string().optional().describe("Who asks, percent-encoded, for the audit trail");
const key = z.string().max(255).optional().describe("The same request under the same key takes effect once");
const error = moveErrorSchema.describe("An error");

function complete({ method, url, schema, config }: RouteOptions) {
  const headers = z.object({ "reshard-user": user, ...(method === "POST" && { "idempotency-key": key }) });
  return {
    ...(!onlyReads({ method }) && { headers }),
    ...schema,
    summary: schema?.description?.split(/[.:] |\.$/)[0],
    operationId: `${method}${url}`.toLowerCase().replace(/\W+(\w)/g, (_, letter) => letter.toUpperCase()),
    tags: [url.split(/[/.]/)[1] ?? ""],
    ...(config?.public && { security: [] }),
    response: { ...(schema?.response as object), "4xx": error, "5xx": error },
  };
}

/** The plugin has to see each route being added, so it gets a server of its own, and costs nothing until asked. */
export async function describeRoutes(routes: RouteOptions[]) {
  const copy = Fastify({ exposeHeadRoutes: false });
  copy.setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler);
  await copy.register(swagger, {
    transform: jsonSchemaTransform,
    openapi: {
      openapi: "3.1.0",
      info: { title: "reshard", version: manifest.version, description },
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: [{ token: [] }],
    },
  });
  for (const route of routes)
    copy.route({ method: route.method, url: route.url, schema: complete(route), handler() {} });
  await copy.ready();
  return copy.swagger();
}

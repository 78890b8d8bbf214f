import { STATUS_CODES } from "node:http";
import swagger from "@fastify/swagger";
import { moveErrorSchema, noBody, type RouteName, routes } from "@reshard/contract";
import Fastify from "fastify";
import { jsonSchemaTransform, serializerCompiler, validatorCompiler } from "fastify-type-provider-zod";
import { z } from "zod";
import manifest from "../../package.json" with { type: "json" };
import { fastifyRoute } from "../http/handlers.ts";

const description = `Moves logical shards between live PostgreSQL servers.

- The read token allows only GET.
- A list takes \`limit\` and \`offset\`, and a full page has a \`Link\` header to the next.
- 64-bit numbers travel as strings.
- Every error is \`{code, message, hint}\`.`;

const user = z.string().optional().describe("Who asks, percent-encoded, for the audit trail");
const key = z.string().max(255).optional().describe("The same request under the same key takes effect once");
const error = moveErrorSchema.describe("An error");

function complete({ method, url, schema, config }: ReturnType<typeof fastifyRoute>) {
  const { body, ...rest } = schema;
  const headers = z.object({ "reshard-user": user, ...(method === "POST" && { "idempotency-key": key }) });
  return {
    ...(method !== "GET" && { headers }),
    ...rest,
    ...(body && body !== noBody ? { body } : {}),
    summary: schema.description.split(/[.:] |\.$/)[0],
    operationId: `${method}${url}`.toLowerCase().replace(/\W+(\w)/g, (_, letter) => letter.toUpperCase()),
    tags: [url.split(/[/.]/)[1] ?? ""],
    ...(config.public && { security: [] }),
    response: { ...schema.response, "4xx": error, "5xx": error },
  };
}

/** Replaces what the libraries fill in, and a reader would take for a statement. */
function tidy(key: string, value: unknown): unknown {
  if (/^m(in|ax)imum$/.test(key) && Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER) return undefined;
  const undescribed = (value as { description?: unknown } | null)?.description === "Default Response";
  return undescribed ? { ...(value as object), description: STATUS_CODES[key] } : value;
}

/** The plugin has to see each route being added, so it gets a server of its own that never listens. */
export async function describeRoutes(): Promise<Record<string, unknown>> {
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
  for (const route of (Object.keys(routes) as RouteName[]).map(fastifyRoute))
    copy.route({ method: route.method, url: route.url, schema: complete(route), handler() {} });
  await copy.ready();
  return JSON.parse(JSON.stringify(copy.swagger()), tidy);
}

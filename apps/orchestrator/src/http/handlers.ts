import {
  type AnswerOf,
  named,
  noBody,
  nothing,
  type Page,
  type ParamsOf,
  type Route,
  type RouteName,
  type Routes,
  routes,
  type Verb,
  verbs,
} from "@reshard/contract";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";

declare module "fastify" {
  interface FastifyContextConfig {
    /** As in the route table. */
    heartbeat?: boolean | undefined;
  }
}

/** What JSON turns into `T`: a field that is named for a time may be given as a Date. */
export type Serializable<T> = T extends object
  ? { [Field in keyof T]: Serializable<T[Field]> | (Field extends "at" | `${string}At` ? Date : never) }
  : T;

type Parsed<Name extends RouteName, Part extends string> =
  Routes[Name] extends Record<Part, infer Schema> ? z.output<Schema> : unknown;

type RequestOf<Name extends RouteName> = FastifyRequest<{
  Params: ParamsOf<Name>;
  Querystring: Parsed<Name, "query">;
  Headers: Parsed<Name, "headers">;
  Body: Parsed<Name, "body">;
}>;

/** A handler for each route of a table. It gets a valid request, and returns the answer or a reply that it has sent. */
export type Handlers<Table> = {
  [Name in keyof Table & RouteName]: (
    request: RequestOf<Name>,
    reply: FastifyReply,
  ) => Promise<Serializable<AnswerOf<Name>> | FastifyReply>;
};

const identified = z.strictObject({ id: z.string() });

/** A route of the table in Fastify's terms. It takes only the fields that it declares. */
export function fastifyRoute(name: RouteName) {
  const { description, params, query, headers, body, response, probe, heartbeat }: Route = routes[name];
  const [method = "", url = ""] = name.split(" ");
  const inPath = params ?? (url.includes(":name") ? named : url.includes(":id") ? identified : undefined);
  return {
    method,
    url,
    schema: {
      description,
      querystring: query ?? nothing,
      ...(inPath && { params: inPath }),
      ...(headers && { headers }),
      ...(method !== "GET" && { body: body ?? noBody }),
      response,
    },
    config: { heartbeat, ...(probe && { public: true, rateLimit: false as const }) },
  };
}

export function addRoutes(api: FastifyInstance, handlers: Partial<Handlers<Routes>>): void {
  for (const [name, handler] of Object.entries(handlers)) {
    const route = fastifyRoute(name as RouteName);
    const status = Math.min(...Object.keys(route.schema.response).map(Number));
    api.route({
      ...route,
      // A HEAD request would hold a stream open with nothing to read.
      exposeHeadRoute: !route.url.endsWith("/stream"),
      // Fastify has validated the request by the schemas that the handler's type is made from.
      handler: (request, reply) => handler(request as never, reply.status(status)),
    });
  }
}

/** Aborts when the client has gone. */
export function disconnectSignal(reply: FastifyReply): AbortSignal {
  const gone = new AbortController();
  reply.raw.once("close", () => gone.abort());
  return gone.signal;
}

/** One handler for each verb's route, as in `POST /moves/:id/cancel`. */
export function verbHandlers<Noun extends string, Answer>(
  noun: Noun,
  apply: (id: string, verb: Verb) => Promise<Answer>,
) {
  type Request = { params: { id: string } };
  return Object.fromEntries(
    verbs.map((verb) => [`POST /${noun}/:id/${verb}`, ({ params }: Request) => apply(params.id, verb)]),
  ) as Record<`POST /${Noun}/:id/${Verb}`, (request: Request) => Promise<Answer>>;
}

export const pageOf = <T>(all: T[], { limit, offset }: Page): T[] => all.slice(offset, offset + limit);

/** Gives every full page a `Link` to the next. */
export function linkPages(api: FastifyInstance): void {
  api.addHook("preSerialization", async (request, reply, answer) => {
    const { limit, offset } = (request.query ?? {}) as Partial<Page>;
    if (!Array.isArray(answer) || offset === undefined || answer.length !== limit) return answer;
    const query = new URLSearchParams(request.url.replace(/^[^?]*/, ""));
    query.set("offset", String(offset + limit));
    // A link that is only a query stays right under any prefix that a proxy adds.
    reply.header("link", `<?${query}>; rel="next"`);
    return answer;
  });
}

import type { Control } from "@reshard/control";
import Fastify, { errorCodes, type FastifyBaseLogger } from "fastify";
import { validatorCompiler, type ZodTypeProvider } from "fastify-type-provider-zod";
import { z } from "zod";
import { answerBadHttp, answerError, unknownRoute } from "./errors.ts";
import { honourIdempotencyKeys } from "./idempotency.ts";
import { maxBodyBytes } from "./shapes.ts";
import { identifyCallers, requireTokens, type Tokens } from "./tokens.ts";

export type Api = ReturnType<typeof createApi>;

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route is called again and again as a sign of life, which is not worth recording. */
    heartbeat?: boolean;
  }
}

const nothing = z.strictObject({});

/** The server with all that its routes have in common. */
export function createApi(control: Control, tokens: Tokens, closing: AbortSignal, log: FastifyBaseLogger) {
  const api = Fastify({
    bodyLimit: maxBodyBytes,
    requestTimeout: 30_000,
    return503OnClosing: false,
    frameworkErrors: answerError(log),
    clientErrorHandler: answerBadHttp,
  }).withTypeProvider<ZodTypeProvider>();
  api.setValidatorCompiler(validatorCompiler);
  api.setErrorHandler(answerError(log));
  api.setNotFoundHandler(unknownRoute);

  // Many clients send a content type with an empty POST.
  const parseJson = api.getDefaultJsonParser("error", "error");
  api.removeAllContentTypeParsers();
  api.addContentTypeParser<string>("application/json", { parseAs: "string" }, (request, body, done) =>
    body === "" ? done(null, undefined) : parseJson(request, body, done),
  );
  api.addContentTypeParser<string>("*", { parseAs: "string" }, (_request, body, done) =>
    done(body === "" ? null : new errorCodes.FST_ERR_CTP_INVALID_MEDIA_TYPE(), undefined),
  );

  // A route takes only the fields that it declares.
  api.addHook("onRoute", (route) => {
    const reads = route.method === "GET" || route.method === "HEAD";
    route.schema = { querystring: nothing, ...(!reads && { body: nothing.nullish() }), ...route.schema };
  });
  identifyCallers(api, tokens);
  requireTokens(api);
  honourIdempotencyKeys(api, control, log);
  api.addHook("onSend", async (_request, reply) => {
    // The server closes only the connections that were idle when it began to stop.
    if (closing.aborted) reply.header("connection", "close");
  });
  api.addHook("onResponse", async ({ method, routeOptions, params }, { statusCode: status }) => {
    if (method !== "GET" && status < 400 && !routeOptions.config.heartbeat)
      log.info({ method, route: routeOptions.url, params, status }, "request");
  });

  api.get("/whoami", async ({ access }) => ({ access }));
  api.get("/health", { config: { public: true } }, async () => {
    await control.ping();
    return { status: "ok" };
  });
  return api;
}

import { noBody, nothing } from "@reshard/contract";
import Fastify, { type FastifyBaseLogger } from "fastify";
import { validatorCompiler, type ZodTypeProvider } from "fastify-type-provider-zod";
import { maxBodyBytes, readJsonBodies } from "./body.ts";
import { answerBadHttp, answerError, unknownRoute } from "./errors.ts";
import { limitRates } from "./rate.ts";
import { identifyCallers, onlyReads, requireTokens, type Tokens } from "./tokens.ts";

export type Api = ReturnType<typeof createServer>;

export interface ApiSettings extends Tokens {
  /** Requests a second, for each client. */
  rateLimit?: number | undefined;
}

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route is called again and again as a sign of life, which is not worth recording. */
    heartbeat?: boolean;
  }
  interface FastifySchema {
    description?: string;
  }
}

function createServer(log: FastifyBaseLogger) {
  return Fastify({
    bodyLimit: maxBodyBytes,
    requestTimeout: 30_000,
    return503OnClosing: false,
    frameworkErrors: answerError(log),
    clientErrorHandler: answerBadHttp,
  }).withTypeProvider<ZodTypeProvider>();
}

/** A server with all that its routes have in common. It is wrapped, as awaiting a Fastify instance boots it. */
export async function createApi(settings: ApiSettings, closing: AbortSignal, log: FastifyBaseLogger) {
  const api = createServer(log);
  api.setValidatorCompiler(validatorCompiler);
  // An answer's schema is for the compiler and the reference. Enforcing it could only drop a field or
  // fail a request that has already taken effect.
  api.setSerializerCompiler(() => (answer) => JSON.stringify(answer));
  api.setErrorHandler(answerError(log));
  api.setNotFoundHandler(unknownRoute);
  readJsonBodies(api);

  // A route takes only the fields that it declares.
  api.addHook("onRoute", (route) => {
    route.schema = {
      querystring: nothing,
      ...(!onlyReads(route) && { body: noBody }),
      ...route.schema,
    };
  });
  identifyCallers(api, settings);
  await limitRates(api, settings.rateLimit);
  requireTokens(api);
  api.addHook("onSend", async (_request, reply) => {
    // The server closes only the connections that were idle when it began to stop.
    if (closing.aborted) reply.header("connection", "close");
  });
  return { api };
}

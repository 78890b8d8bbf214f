import { ReshardError } from "@reshard/shardmap";
import type { FastifyBaseLogger, FastifyInstance } from "fastify";
import Fastify, { errorCodes } from "fastify";
import { validatorCompiler } from "fastify-type-provider-zod";
import { identifyCallers, limitRates, requireTokens, type Tokens } from "./access.ts";
import { answerBadHttp, answerError, MAX_BODY_BYTES, unknownRoute } from "./errors.ts";

export interface ServerSettings extends Tokens {
  /** Loopback by default. */
  host?: string | undefined;
  /** 0 picks a free port. */
  port: number;
  /** Requests a second, for each client. */
  rateLimit?: number | undefined;
}

export interface Listening {
  url: string;
  close(): Promise<void>;
}

/** How long requests under way may go on once the server is closing. */
const GRACE_MS = 3000;
const MAX_DEPTH = 32;
const MAX_VALUES = 300_000;

/** A server with all that its routes have in common. Add the routes to `api`, and then call `listen`. */
export async function createServer(settings: ServerSettings, log: FastifyBaseLogger) {
  const closing = new AbortController();
  const api = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: 30_000,
    return503OnClosing: false,
    frameworkErrors: answerError(log),
    clientErrorHandler: answerBadHttp,
  });
  api.setValidatorCompiler(validatorCompiler);
  // An answer's schema is for the compiler and the OpenAPI document. Enforcing it could only drop a field or
  // fail a request that has already taken effect.
  api.setSerializerCompiler(() => (answer) => JSON.stringify(answer));
  api.setErrorHandler(answerError(log));
  api.setNotFoundHandler(unknownRoute);
  readJsonBodies(api);
  identifyCallers(api, settings);
  await limitRates(api, settings.rateLimit);
  requireTokens(api);
  api.addHook("onSend", async (_request, reply) => {
    // Node closes only the connections that were idle when the server began to stop.
    if (closing.signal.aborted) reply.header("connection", "close");
  });

  async function listen(): Promise<Listening> {
    const { host = "127.0.0.1", port } = settings;
    await api.ready();
    const url = await api.listen({ host, port }).catch((error) => {
      throw new ReshardError("cannot-listen", `Cannot listen on ${host}:${port}: ${error.message}`);
    });
    async function close() {
      closing.abort();
      using _cutOff = setTimeout(() => api.server.closeAllConnections(), GRACE_MS);
      await api.close();
    }
    return { url, close };
  }
  return { api, closing: closing.signal, listen };
}

/** Counts on the text, before it is parsed: parsing and validating such a body is the cost that the limits avoid. */
function checkBodyLimits(json: string): ReshardError | undefined {
  let [depth, values, inString] = [0, 1, false];
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (char === '"') inString = !inString;
    else if (inString) at += Number(char === "\\");
    else if (char === "]" || char === "}") depth--;
    else if ((char === "[" || char === "{") && ++depth > MAX_DEPTH) {
      const message = `The body is nested more than ${MAX_DEPTH} deep`;
      return new ReshardError("body-too-deep", message);
    } else if (char === "," && ++values > MAX_VALUES) {
      const message = `The body holds more than ${MAX_VALUES} values`;
      return new ReshardError("body-too-large", message);
    }
  }
}

function readJsonBodies(api: FastifyInstance): void {
  const parseJson = api.getDefaultJsonParser("error", "error");
  api.removeAllContentTypeParsers();
  api.addContentTypeParser<string>("application/json", { parseAs: "string" }, (request, body, done) => {
    // Many clients send a content type with an empty POST.
    if (body === "") return done(null, undefined);
    const refusal = checkBodyLimits(body);
    return refusal ? done(refusal, undefined) : parseJson(request, body, done);
  });
  api.addContentTypeParser<string>("*", { parseAs: "string" }, (_request, body, done) =>
    done(body === "" ? null : new errorCodes.FST_ERR_CTP_INVALID_MEDIA_TYPE(), undefined),
  );
}

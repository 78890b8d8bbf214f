import { createHash, timingSafeEqual } from "node:crypto";
import rateLimit, { normalizeIP } from "@fastify/rate-limit";
import { ReshardError } from "@reshard/shardmap";
import type { FastifyInstance, FastifyRequest } from "fastify";

export interface Tokens {
  token?: string | undefined;
  readToken?: string | undefined;
}

/** What a request's token allows. `none` is a missing or wrong token. */
type Access = "write" | "read" | "none";

declare module "fastify" {
  interface FastifyRequest {
    access: Access;
  }
  interface FastifyContextConfig {
    /** The route needs no token, so it must tell nothing about the fleet. */
    public?: boolean;
  }
}

/** Comparing digests takes the same time whatever the lengths. */
const same = (a: string, b: string) =>
  timingSafeEqual(createHash("sha256").update(a).digest(), createHash("sha256").update(b).digest());

const bearer = (authorization = "") => /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? "";

export const onlyReads = ({ method }: { method: unknown }): boolean => method === "GET" || method === "HEAD";

export function identifyCallers(api: FastifyInstance, { token, readToken }: Tokens): void {
  api.decorateRequest("access", "none");
  api.addHook("onRequest", async (request) => {
    const given = bearer(request.headers.authorization);
    if (token && same(given, token)) request.access = "write";
    else if (readToken && same(given, readToken)) request.access = "read";
  });
}

function refusalOf(request: FastifyRequest): ReshardError | undefined {
  if (request.routeOptions.config.public || request.access === "write") return;
  if (request.access === "read") {
    if (onlyReads(request)) return;
    return new ReshardError("read-only-token", "The read token allows only GET requests");
  }
  return new ReshardError(
    "unauthorized",
    bearer(request.headers.authorization) ? "The bearer token is wrong" : "The request has no bearer token",
  );
}

export function requireTokens(api: FastifyInstance): void {
  api.addHook("onRequest", async (request, reply) => {
    const refusal = refusalOf(request);
    if (!refusal) return;
    if (request.access === "none") reply.header("www-authenticate", "Bearer");
    throw refusal;
  });
}

const WINDOW_SECONDS = 10;
const DEFAULT_PER_SECOND = 5000;
const REFUSED_PER_SECOND = 100;

/** Who counts as one client: a kind of token at an address, or for IPv6 in a /64. */
export const clientOf = ({ access, ip }: FastifyRequest): string => `${access} ${normalizeIP(ip ?? "", 64)}`;

/** Each class has a limit of its own, so a runaway poller can neither make a hold lapse nor keep its operator from a cancel. */
function classOf(request: FastifyRequest): string {
  if (refusalOf(request)) return "refused";
  if (request.routeOptions.config.heartbeat) return "heartbeat";
  return onlyReads(request) ? "read" : "change";
}

/** Call this before `requireTokens`, or requests with a wrong token would not be counted. */
export async function limitRates(api: FastifyInstance, perSecond = DEFAULT_PER_SECOND): Promise<void> {
  await api.register(rateLimit, { global: false });
  const count = api.createRateLimit({
    timeWindow: WINDOW_SECONDS * 1000,
    keyGenerator: (request) => `${classOf(request)} ${clientOf(request)}`,
    max: (_request, key) =>
      WINDOW_SECONDS * (key.startsWith("refused") ? Math.min(REFUSED_PER_SECOND, perSecond) : perSecond),
    allowList: (request) => request.routeOptions.config.rateLimit === false,
  });
  api.addHook("onRequest", async (request, reply) => {
    const counted = await count(request);
    if (counted.isAllowed || !counted.isExceeded) return;
    reply.header("retry-after", counted.ttlInSeconds);
    throw new ReshardError(
      "rate-limited",
      `More than ${counted.max} such requests came from this address in ${WINDOW_SECONDS} s`,
      refusalOf(request)?.hint ?? `Try again in ${counted.ttlInSeconds} s, or raise RESHARD_RATE_LIMIT.`,
    );
  });
}

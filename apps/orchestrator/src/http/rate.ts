import rateLimit, { normalizeIP } from "@fastify/rate-limit";
import { ReshardError } from "@reshard/shardmap";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { onlyReads, refusalOf } from "./tokens.ts";

const windowSeconds = 10;
const usualPerSecond = 5000;
const refusedPerSecond = 100;

/** Who counts as one client: a kind of token at an address, or for IPv6 in a /64. */
export const clientOf = ({ access, ip }: FastifyRequest): string => `${access} ${normalizeIP(ip ?? "", 64)}`;

/** Counted apart, so that a runaway poller can neither lapse a hold nor keep its operator from a cancel. */
function classOf(request: FastifyRequest): string {
  if (refusalOf(request)) return "refused";
  if (request.routeOptions.config.heartbeat) return "heartbeat";
  return onlyReads(request) ? "read" : "change";
}

/** It has to run before the token is required, or it would never see a wrong one. */
export async function limitRates(api: FastifyInstance, perSecond = usualPerSecond): Promise<void> {
  await api.register(rateLimit, { global: false });
  const count = api.createRateLimit({
    timeWindow: windowSeconds * 1000,
    keyGenerator: (request) => `${classOf(request)} ${clientOf(request)}`,
    max: (_request, key) =>
      windowSeconds * (key.startsWith("refused") ? Math.min(refusedPerSecond, perSecond) : perSecond),
    allowList: (request) => request.routeOptions.config.rateLimit === false,
  });
  api.addHook("onRequest", async (request, reply) => {
    const counted = await count(request);
    if (counted.isAllowed || !counted.isExceeded) return;
    reply.header("retry-after", counted.ttlInSeconds);
    throw new ReshardError(
      "rate-limited",
      `More than ${counted.max} such requests came from this address in ${windowSeconds} s`,
      refusalOf(request)?.hint ?? `Try again in ${counted.ttlInSeconds} s, or raise RESHARD_RATE_LIMIT.`,
    );
  });
}

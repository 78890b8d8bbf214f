import { randomUUID } from "node:crypto";
import type { Claim, Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { type ErrorCode, ReshardError } from "@reshard/shardmap";
import type { FastifyBaseLogger, FastifyInstance, FastifyRequest } from "fastify";

/** Errors that can come halfway through a change. The change then finishes by itself, and a repeat must not make it again. */
const CUT_SHORT: ErrorCode[] = [
  "node-error",
  "node-unreachable",
  "node-login-refused",
  "node-is-standby",
  "stale-primary",
  "lock-timeout",
  "interrupted",
];

const claims = new WeakMap<FastifyRequest, Claim>();

/** The id for what a request makes. Every try under one Idempotency-Key gets the same. */
export const resourceId = (request: FastifyRequest): string => claims.get(request)?.resource ?? randomUUID();

export function honourIdempotencyKeys(
  api: FastifyInstance,
  keys: Control["idempotencyKeys"],
  log: FastifyBaseLogger,
): void {
  api.addHook("preHandler", async (request, reply) => {
    const key = request.headers["idempotency-key"];
    if (request.method !== "POST" || key === undefined || request.is404) return;
    if (typeof key !== "string" || !/^[ -~]{1,255}$/.test(key)) {
      throw new ReshardError(
        "invalid-request",
        "Idempotency-Key must be 1 to 255 printable ASCII characters",
        "A UUID will do.",
      );
    }
    // The body has been through its schema, so its fields are in a fixed order.
    const outcome = await keys.claim(key, JSON.stringify([request.url, request.body ?? {}]));
    if ("resource" in outcome) return void claims.set(request, outcome);
    if (outcome.location) reply.header("location", outcome.location);
    return reply
      .status(outcome.status)
      .header("idempotent-replayed", "true")
      .type("application/json")
      .send(outcome.response);
  });

  api.addHook("onSend", async (request, reply, payload) => {
    await claims
      .get(request)
      ?.finish(
        {
          status: reply.statusCode,
          response: String(payload),
          location: reply.getHeader("location")?.toString() ?? null,
        },
        { cutShort: CUT_SHORT.some((code) => code === reply.errorCode) },
      )
      .catch((error) =>
        log.warn({ reason: messageOf(error) }, "an answer was not kept for its Idempotency-Key"),
      );
  });
}

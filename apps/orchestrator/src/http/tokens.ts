import { hash, timingSafeEqual } from "node:crypto";
import { ReshardError } from "@reshard/shardmap";
import type { FastifyReply, FastifyRequest } from "fastify";

export interface Tokens {
  token: string;
  readToken?: string | undefined;
}

/** Comparing digests takes the same time whatever the lengths. */
const same = (a: string, b: string) =>
  timingSafeEqual(hash("sha256", a, "buffer"), hash("sha256", b, "buffer"));

export function requireTokens({ token, readToken }: Tokens) {
  if (!token)
    throw new ReshardError(
      "invalid-setting",
      "RESHARD_TOKEN is not set",
      "Make one with: openssl rand -hex 24",
    );
  return async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    if (request.routeOptions.url === "/health") return;
    const given = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    if (same(given, token)) return;
    if (readToken && same(given, readToken)) {
      if (request.method === "GET" || request.method === "HEAD") return;
      throw new ReshardError(
        "read-only-token",
        "The read token allows only GET requests",
        "Send the value of RESHARD_TOKEN.",
      );
    }
    reply.header("www-authenticate", "Bearer");
    throw new ReshardError(
      "unauthorized",
      given ? "The bearer token is wrong" : "The request has no bearer token",
      "Send `Authorization: Bearer <token>` with the orchestrator's RESHARD_TOKEN or RESHARD_READ_TOKEN.",
    );
  };
}

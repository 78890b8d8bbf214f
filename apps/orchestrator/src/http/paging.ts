import type { Page } from "@reshard/contract";
import { countSchema } from "@reshard/contract";
import type { FastifyInstance } from "fastify";
import { z } from "zod";

/** The query of every list. */
export const pageSchema = (usual = 100, max = 1000) =>
  z.strictObject({
    limit: countSchema(1, max)
      .default(usual)
      .describe(`How many at most: ${usual} by default, and up to ${max}`),
    offset: countSchema(0).default(0).describe("How many to skip"),
  });

export const pageOf = <T>(all: T[], { limit, offset }: Page): T[] => all.slice(offset, offset + limit);

/** Gives every full page a `Link` to the next. */
export function linkPages(api: FastifyInstance): void {
  api.addHook("preSerialization", async (request, reply, answer) => {
    const { limit, offset } = (request.query ?? {}) as Partial<Page>;
    if (!Array.isArray(answer) || offset === undefined || answer.length !== limit) return answer;
    const query = new URLSearchParams(request.url.replace(/^[^?]*/, ""));
    query.set("offset", String(offset + limit));
    // A reference that is only a query holds under any prefix that a proxy adds.
    reply.header("link", `<?${query}>; rel="next"`);
    return answer;
  });
}

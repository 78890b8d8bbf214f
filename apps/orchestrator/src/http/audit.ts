import { unescape as decodeLeniently } from "node:querystring";
import type { AuditOutcome, Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import pLimit from "p-limit";
import { onlyReads, type Tokens } from "./access.ts";

const MAX_WAITING = 1000;

const isChange = (request: FastifyRequest) => !onlyReads(request) && !request.is404;

const outcomeOf = (reply: FastifyReply): AuditOutcome => ({
  status: reply.statusCode,
  code: reply.errorCode ?? null,
  location: reply.getHeader("location")?.toString() ?? null,
});

/** Writes a change down before it is made, so that none goes unrecorded, and adds the answer afterward. */
export function recordChanges(
  api: FastifyInstance,
  audit: Control["audit"],
  tokens: Tokens,
  log: FastifyBaseLogger,
): void {
  const begun = new WeakMap<FastifyRequest, number>();
  const failed = (error: unknown) =>
    log.warn({ reason: messageOf(error) }, "an answer is missing from the audit trail");

  // A token that was pasted in place of a name would pass the redaction, so it is searched for.
  const secrets = [tokens.token, tokens.readToken];
  const scrub = (text: string) =>
    secrets.some((secret) => secret && text.split("/").includes(secret)) ? WITHHELD : text;

  function whoAndWhat(request: FastifyRequest) {
    const { access, ip, method, headers, routeOptions, params } = request;
    const stated = scrub(decodeLeniently(String(headers["reshard-user"] ?? "")));
    const user = [...stated.replace(/\p{C}/gu, "")].slice(0, 100).join("") || null;
    const path = scrub(pathOf(routeOptions.url ?? "", params as Record<string, unknown>));
    return { access, address: ip ?? "unknown", user, method, path };
  }

  api.addHook("preHandler", async (request) => {
    if (!isChange(request) || request.routeOptions.config.heartbeat) return;
    const redacted = JSON.stringify(redact({ ...(request.query as object), ...(request.body as object) }));
    const input = JSON.parse(redacted, (_, value) => (typeof value === "string" ? scrub(value) : value));
    begun.set(request, await audit.add({ ...whoAndWhat(request), input }));
  });

  // Callers who may not write get their refusal at once, and together use one connection at most.
  const inTurn = pLimit(1);

  api.addHook("onSend", async (request, reply) => {
    const status = reply.statusCode;
    if (!isChange(request) || status === 429) return;
    if (request.routeOptions.config.heartbeat && request.access === "write") return;
    const outcome = outcomeOf(reply);
    const entry = { ...whoAndWhat(request), ...outcome };
    log.info({ ...entry, move: /^\/moves\/([^/]+)/.exec(entry.location ?? entry.path)?.[1] }, "request");
    const id = begun.get(request);
    const write = async () => (id === undefined ? audit.add(entry) : audit.conclude(id, outcome));
    if (request.access === "write" && status !== 503) await write().catch(failed);
    else if (inTurn.pendingCount < MAX_WAITING) inTurn(write).catch(failed);
  });
}

const SECRET_FIELD = /secret|password|token|url|sql/i;
const WORD = /^[\w.:%-]{1,64}$/;
const MAX_ITEMS = 64;
const MAX_BYTES = 4096;

const WITHHELD = "…";

function reduce(value: unknown): unknown {
  if (typeof value === "string") return WORD.test(value) ? value : WITHHELD;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const more = value.length > MAX_ITEMS ? [`and ${value.length - MAX_ITEMS} more`] : [];
    return [...value.slice(0, MAX_ITEMS).map(reduce), ...more];
  }
  return Object.fromEntries(
    Object.entries(value)
      .slice(0, MAX_ITEMS)
      .map(([field, inner]) => [field, SECRET_FIELD.test(field) ? WITHHELD : reduce(inner)]),
  );
}

/** Keeps numbers, names and other single words. A URL, SQL or any other text might hold a password. */
function redact(input: object): object {
  const reduced = reduce(input) as object;
  if (Buffer.byteLength(JSON.stringify(reduced)) <= MAX_BYTES) return reduced;
  return Object.fromEntries(
    Object.entries(reduced).map(([field, value]) => [
      field,
      JSON.stringify(value ?? null).length > 100 ? WITHHELD : value,
    ]),
  );
}

/** The route with its parameters filled in, where they look like names. */
const pathOf = (route: string, params: Record<string, unknown>): string =>
  route.replace(/:(\w+)/g, (_, name) =>
    /^[\w.-]{1,64}$/.test(String(params[name])) ? String(params[name]) : WITHHELD,
  );

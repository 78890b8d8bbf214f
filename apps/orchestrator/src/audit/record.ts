import { unescape as decodeLeniently } from "node:querystring";
import type { AuditOutcome, Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { onlyReads, type Tokens } from "../http/tokens.ts";
import { pathOf, redact, withheld } from "./redact.ts";

const maxWaiting = 1000;

const isChange = (request: FastifyRequest) => !onlyReads(request) && !request.is404;

function outcomeOf(reply: FastifyReply, payload: unknown): AuditOutcome {
  const status = reply.statusCode;
  const code = status >= 400 ? JSON.parse(String(payload)).code : null;
  return { status, code, location: reply.getHeader("location")?.toString() ?? null };
}

/** Writes a change down before it is made, so that none goes unrecorded, and adds the answer afterward. */
export function recordChanges(
  api: FastifyInstance,
  control: Control,
  tokens: Tokens,
  log: FastifyBaseLogger,
): void {
  const begun = new WeakMap<FastifyRequest, number>();
  const failed = (error: unknown) =>
    log.warn({ reason: messageOf(error) }, "an answer is missing from the audit trail");

  // A token that was pasted in place of a name looks like one.
  const secrets = [tokens.token, tokens.readToken];
  const scrub = (text: string) =>
    secrets.some((secret) => secret && text.split("/").includes(secret)) ? withheld : text;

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
    begun.set(request, await control.audit.add({ ...whoAndWhat(request), input }));
  });

  // Callers who may not write get their refusal at once, and together use one connection at most.
  let [turn, waiting]: [Promise<unknown>, number] = [Promise.resolve(), 0];
  function inTurn(write: () => Promise<unknown>): void {
    if (waiting >= maxWaiting) return;
    waiting++;
    turn = turn
      .then(write)
      .catch(failed)
      .finally(() => waiting--);
  }

  api.addHook("onSend", async (request, reply, payload) => {
    const status = reply.statusCode;
    if (!isChange(request) || status === 429) return;
    if (request.routeOptions.config.heartbeat && request.access === "write") return;
    const outcome = outcomeOf(reply, payload);
    const entry = { ...whoAndWhat(request), ...outcome };
    log.info({ ...entry, move: /^\/moves\/([^/]+)/.exec(entry.location ?? entry.path)?.[1] }, "request");
    const id = begun.get(request);
    const write = () => (id === undefined ? control.audit.add(entry) : control.audit.conclude(id, outcome));
    if (request.access === "write" && status !== 503) await write().catch(failed);
    else inTurn(write);
  });
}

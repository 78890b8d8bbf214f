import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { maxFindings } from "@reshard/contract";
import { driverError, isUnavailable } from "@reshard/postgres";
import { type ErrorCode, finding, ReshardError, traitsOfCode } from "@reshard/shardmap";
import type { FastifyBaseLogger, FastifyError, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";

declare module "fastify" {
  interface FastifyReply {
    /** The code of the error that is being sent. */
    errorCode?: ErrorCode;
  }
}

export const MAX_BODY_BYTES = 2 * 1024 * 1024;
const READ_ONLY_TRANSACTION = "25006";

/** The catalogue's form of anything that Fastify or a handler has thrown. */
function explain(error: FastifyError): ReshardError {
  if (error instanceof ReshardError) return error;
  if (error.validation) return invalidRequest(error);
  if (error.code === "FST_ERR_CTP_INVALID_JSON_BODY")
    return new ReshardError("invalid-json", "The body is not valid JSON");
  if (error.code === "FST_ERR_CTP_INVALID_MEDIA_TYPE")
    return new ReshardError("not-json", "The body is not marked as JSON");
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    const hint = "For many schemas, give a layout `pattern` instead of `names`.";
    return new ReshardError("body-too-large", `The body is over the limit of ${MAX_BODY_BYTES} bytes`, hint);
  }
  if (error.statusCode && error.statusCode < 500) return new ReshardError("invalid-request", error.message);
  if (driverError(error).code === READ_ONLY_TRANSACTION) {
    const hint =
      "Check that RESHARD_DATABASE_URL leads to the primary, and that default_transaction_read_only is off.";
    return new ReshardError("control-unavailable", "The control database is read-only", hint);
  }
  if (isUnavailable(error))
    return new ReshardError("control-unavailable", "The control database did not answer");
  return new ReshardError("internal", "The orchestrator met an unexpected fault", "Its log has the cause.");
}

export const answerError =
  (log: FastifyBaseLogger) => (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => {
    const { code, message, hint, findings } = explain(error);
    // Fastify has finer statuses for some bad requests, such as 414 for a long path.
    const status = (code === "invalid-request" && error.statusCode) || traitsOfCode(code).status;
    if (status >= 500 && code !== "stopping") {
      const cause = driverError(error);
      log.error(
        { route: request.routeOptions.url, reason: status === 503 ? cause.message : cause.stack },
        "a request failed",
      );
    }
    reply.errorCode = code;
    reply.status(status).send({ code, message, hint, findings: findings?.slice(0, maxFindings) });
  };

export function unknownRoute({ method, url }: FastifyRequest): never {
  throw new ReshardError("unknown-route", `There is no route ${method} ${url.split("?")[0]}`);
}

/** For what Node's HTTP parser refuses before Fastify sees a request. */
export function answerBadHttp(error: Error & { code?: string }, socket: Socket): void {
  if (!socket.writable) return void socket.destroy();
  const status = error.code === "HPE_HEADER_OVERFLOW" ? 431 : 400;
  const body = JSON.stringify({
    code: "invalid-request",
    message: error.message,
    hint: "Send HTTP/1.1, with at most 16 KiB of URL and headers.",
  });
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nContent-Type: application/json\r\nConnection: close`;
  socket.end(`${head}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`, () => socket.destroy());
}

const MAX_FAULTS = 5;

/** Names each faulty field, unknown ones first, and never repeats a value: it may be a password. */
function invalidRequest({ validation = [], validationContext }: FastifyError): ReshardError {
  const faults = validation
    .toSorted((a, b) => Number(b.keyword === "unrecognized_keys") - Number(a.keyword === "unrecognized_keys"))
    .slice(0, MAX_FAULTS)
    .map(({ instancePath, message, params }) => {
      const field = instancePath.slice(1).replaceAll("/", ".");
      const text = `${message}${closestBranch((params.errors ?? []) as z.core.$ZodIssue[][])}`.slice(0, 300);
      return finding("invalid-request", field, text);
    });
  const part = { body: "body", querystring: "query string", params: "path", headers: "headers" }[
    validationContext ?? "body"
  ];
  const summary = faults
    .map(({ object, message }) => (object ? `${object}: ${message}` : message))
    .join("; ");
  return new ReshardError("invalid-request", `Invalid ${part}. ${summary}`, undefined, { findings: faults });
}

/** A union's own message does not say which field broke it. */
function closestBranch(branches: z.core.$ZodIssue[][]): string {
  const [closest] = branches.toSorted((a, b) => a.length - b.length);
  const named = closest?.filter((issue) => issue.path.length > 0 || issue.code === "unrecognized_keys") ?? [];
  const details = named
    .slice(0, MAX_FAULTS)
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message));
  return details.length ? ` (${details.join("; ")})` : "";
}

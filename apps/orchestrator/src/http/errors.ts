import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { type MoveError, maxFindings } from "@reshard/contract";
import { driverError, isUnavailable } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { FastifyBaseLogger, FastifyError, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";

export const MAX_BODY_BYTES = 2 * 1024 * 1024;

/** Any other code is 422: the request was understood, and cannot be done. */
const statuses: [number, RegExp][] = [
  [400, /^(invalid-request|body-too-deep)$/],
  [401, /^unauthorized$/],
  [403, /^read-only-token$/],
  // A schema, table, column or shard is named in a request's body, and is no resource of the API.
  [404, /^unknown-(?!(schema|table|column|shard)$)/],
  [
    409,
    /^((node|keyspace)-(exists|in-use)|webhook-exists|same-database|shard-moving|map-changed|wrong-state|cutover-in-doubt|(request|plan)-in-progress|node-reserved|routing-changing|home-(not-ready|busy)|shards-apart|key-in-use|lock-timeout|interrupted)$/,
  ],
  [413, /^body-too-large$/],
  [429, /^(rate-limited|too-many-streams)$/],
  [500, /^wrong-secret-key$/],
  [503, /^stopping$/],
];

const fastifyErrors: Record<string, MoveError> = {
  FST_ERR_CTP_INVALID_JSON_BODY: {
    code: "invalid-json",
    message: "The body is not valid JSON",
    hint: "Send one JSON object.",
  },
  FST_ERR_CTP_BODY_TOO_LARGE: {
    code: "body-too-large",
    message: `The body is over the limit of ${MAX_BODY_BYTES} bytes`,
    hint: "For many schemas, give a layout `pattern` instead of `names`.",
  },
  FST_ERR_CTP_INVALID_MEDIA_TYPE: {
    code: "not-json",
    message: "The body is not marked as JSON",
    hint: "Send `Content-Type: application/json`.",
  },
};

const seeDocs = "The routes and their fields are on the orchestrator's page /docs.";

function explain(error: FastifyError): [status: number, body: MoveError] {
  if (error instanceof ReshardError) {
    const { code, message, hint, findings } = error;
    const status = statuses.find(([, codes]) => codes.test(code))?.[0] ?? 422;
    return [status, { code, message, hint, findings: findings?.slice(0, maxFindings) }];
  }
  if (error.validation)
    return [400, { code: "invalid-request", message: describeInvalid(error), hint: seeDocs }];
  if (error.statusCode && error.statusCode < 500) {
    return [
      error.statusCode,
      fastifyErrors[error.code] ?? { code: "invalid-request", message: error.message, hint: seeDocs },
    ];
  }
  if (isUnavailable(error)) {
    return [
      503,
      {
        code: "control-unavailable",
        message: "The control database did not answer",
        hint: "Try again when it is back. Shards keep serving meanwhile.",
      },
    ];
  }
  return [
    500,
    { code: "internal", message: "The orchestrator met an unexpected fault", hint: "Its log has the cause." },
  ];
}

export const answerError =
  (log: FastifyBaseLogger) => (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => {
    const [status, body] = explain(error);
    if (status >= 500 && body.code !== "stopping") {
      const { message, stack } = driverError(error);
      log.error(
        { route: request.routeOptions.url, reason: status === 503 ? message : stack },
        "a request failed",
      );
    }
    reply.status(status).send(body);
  };

export function unknownRoute({ method, url }: FastifyRequest): never {
  throw new ReshardError("unknown-route", `There is no route ${method} ${url.split("?")[0]}`, seeDocs);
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
function describeInvalid({ validation = [], validationContext }: FastifyError): string {
  const faults = validation
    .toSorted((a, b) => Number(b.keyword === "unrecognized_keys") - Number(a.keyword === "unrecognized_keys"))
    .slice(0, MAX_FAULTS)
    .map(({ instancePath, message, params }) => {
      const field = instancePath.slice(1).replaceAll("/", ".");
      const text = `${message}${closestBranch((params.errors ?? []) as z.core.$ZodIssue[][])}`.slice(0, 300);
      return field ? `${field}: ${text}` : text;
    });
  const part = { body: "body", querystring: "query string", params: "path", headers: "headers" }[
    validationContext ?? "body"
  ];
  return `Invalid ${part}. ${faults.join("; ")}`;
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

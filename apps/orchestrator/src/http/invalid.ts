import type { FastifyError } from "fastify";
import type { z } from "zod";

const maxFaults = 5;

/** Names each faulty field, unknown ones first, and never repeats a value: it may be a password. */
export function describeInvalid({ validation = [], validationContext }: FastifyError): string {
  const faults = validation
    .toSorted((a, b) => Number(b.keyword === "unrecognized_keys") - Number(a.keyword === "unrecognized_keys"))
    .slice(0, maxFaults)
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
    .slice(0, maxFaults)
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message));
  return details.length ? ` (${details.join("; ")})` : "";
}

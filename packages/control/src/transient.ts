import { driverError } from "./database.ts";

/** What Node reports for a socket, a name lookup or a stream that has failed. */
const NETWORK_CODES =
  /^(ECONN(REFUSED|RESET|ABORTED)|EPIPE|ETIMEDOUT|ENOTCONN|ENOTFOUND|EADDRNOTAVAIL|E(HOST|NET)(UNREACH|DOWN)|ENETRESET|EAI_\w+|ERR_SOCKET_(CLOSED\w*|CONNECTION_TIMEOUT)|ERR_SSL_\w+|ERR_STREAM_(PREMATURE_CLOSE|DESTROYED|WRITE_AFTER_END))$/;

/** pg and pg-pool give their own errors neither a code nor a class, so only the whole message identifies one. */
const DRIVER_MESSAGES = new Set([
  "Connection terminated",
  "Connection terminated unexpectedly",
  "Connection terminated due to connection timeout",
  "Client has encountered a connection error and is not queryable",
  "Client was closed and is not queryable",
  "Query read timeout",
  "timeout expired",
  "timeout exceeded when trying to connect",
]);

/** A connection could not be made, broke or timed out. The server's own errors are not among these: they have a SQLSTATE. */
export function isConnectionError(thrown: unknown): boolean {
  const error = driverError(thrown);
  // A host with several addresses fails with one error for each.
  if (error instanceof AggregateError) return error.errors.some(isConnectionError);
  if (error instanceof DOMException) return error.name === "TimeoutError";
  if (error.code)
    return NETWORK_CODES.test(error.code) || ("syscall" in error && error.syscall === "connect");
  return error.constructor === Error && DRIVER_MESSAGES.has(error.message);
}

/** The stack to log with an error, if it is one that only a bug causes. */
export function stackOfBug(thrown: unknown): string | undefined {
  const error = driverError(thrown);
  return [TypeError, RangeError, ReferenceError].some((kind) => error instanceof kind)
    ? error.stack
    : undefined;
}

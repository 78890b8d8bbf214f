import pg from "pg";
import { isDriverConnectionError } from "./driver/client.ts";
import { TlsError } from "./url.ts";

/** Why an operation failed, where the same operation may succeed if it is simply tried again. */
export type TransientCause =
  /** The connection could not be made, broke, timed out, or was ended by the server. */
  | "connection"
  /** A serialization failure or a deadlock rolled the transaction back. */
  | "conflict"
  | "lock-timeout"
  /** The server has no free connection or WAL sender. */
  | "too-many-connections"
  /** Another session uses the replication slot or origin. On other statements, 55006 can be permanent. */
  | "slot-in-use"
  /** The server has no free replication slot or origin. On other statements, 53400 can be permanent. */
  | "too-many-slots"
  /** reshard's own RS002: a newer attempt at the same work has fenced this session out. */
  | "superseded";

const TRANSIENT_STATES: [RegExp, TransientCause][] = [
  [/^(08...|57P0.|25P0[34])$/, "connection"],
  [/^(40001|40P01)$/, "conflict"],
  [/^55P03$/, "lock-timeout"],
  [/^53300$/, "too-many-connections"],
  [/^55006$/, "slot-in-use"],
  [/^53400$/, "too-many-slots"],
  [/^RS002$/, "superseded"],
];

/** What Node reports for a socket, a name lookup or a stream that has failed. */
const NETWORK_CODES =
  /^(ECONN(REFUSED|RESET|ABORTED)|EPIPE|ETIMEDOUT|ENOTCONN|ENOTFOUND|EADDRNOTAVAIL|E(HOST|NET)(UNREACH|DOWN)|ENETRESET|EAI_\w+|ERR_SOCKET_(CLOSED\w*|CONNECTION_TIMEOUT)|ERR_SSL_\w+|ERR_STREAM_(PREMATURE_CLOSE|DESTROYED|WRITE_AFTER_END))$/;

/** The driver's own error. drizzle wraps it in one whose message spells out the query and its parameters. */
export function driverError(error: unknown): Error & { code?: string } {
  if (!(error instanceof Error)) return new Error(String(error));
  return "query" in error && error.cause instanceof Error ? error.cause : error;
}

/** The SQLSTATE, if the error is the server's answer to a statement. */
export function sqlState(thrown: unknown): string | undefined {
  const error = driverError(thrown);
  return error instanceof pg.DatabaseError ? error.code : undefined;
}

/** The message of anything thrown, without the query's parameters. */
export function messageOf(thrown: unknown): string {
  const error = driverError(thrown);
  // A host with several addresses fails with an AggregateError whose own message is empty.
  return error instanceof AggregateError ? messageOf(error.errors[0]) : error.message;
}

/** Undefined for any other error, a ReshardError included: the error catalogue judges those. */
export function transientCause(thrown: unknown): TransientCause | undefined {
  const error = driverError(thrown);
  if (isNetworkError(error)) return "connection";
  return TRANSIENT_STATES.find(([states]) => states.test(error.code ?? ""))?.[1];
}

export const isTransient = (error: unknown): boolean => transientCause(error) !== undefined;

export const isLockTimeout = (error: unknown): boolean => transientCause(error) === "lock-timeout";

/** By statement_timeout or pg_cancel_backend. */
export const isCanceled = (error: unknown): boolean => sqlState(error) === "57014";

/** The server is away, out of some resource (class 53), or has cancelled the statement (class 57). */
export const isUnavailable = (error: unknown): boolean =>
  transientCause(error) === "connection" || /^5[37]/.test(sqlState(error) ?? "");

/** A login failed on a wrong password, database, privilege or certificate, which waiting does not change. */
export const isLoginRefused = (error: unknown): boolean =>
  error instanceof TlsError || /^(28|3D|42501)/.test(sqlState(error) ?? "");

function isNetworkError(error: Error & { code?: string; syscall?: string }): boolean {
  if (error instanceof AggregateError) return error.errors.some(isNetworkError);
  if (error instanceof DOMException) return error.name === "TimeoutError";
  if (error.code) return NETWORK_CODES.test(error.code) || error.syscall === "connect";
  return isDriverConnectionError(error);
}

/** The stack to log with an error, if it is one that only a bug causes. */
export function stackOfBug(thrown: unknown): string | undefined {
  const error = driverError(thrown);
  return [TypeError, RangeError, ReferenceError].some((kind) => error instanceof kind)
    ? error.stack
    : undefined;
}

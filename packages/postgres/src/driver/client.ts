import { EventEmitter } from "node:events";
import type { Socket } from "node:net";
import pg from "pg";

/** Fields of pg's client that its documentation and its types leave out. */
interface ClientInternals {
  processID: number;
  readyForQuery?: boolean;
  connection: pg.Connection & { stream: Socket; parsedStatements: Record<string, string> };
}

const internalsOf = (client: pg.ClientBase) => client as unknown as ClientInternals;

/** The process id from BackendKeyData. A pooler makes one up. */
export const backendPid = (client: pg.ClientBase): number => internalsOf(client).processID;

/** The client's socket: the TLS one if the connection is encrypted. */
export const socketOf = (client: pg.ClientBase): Socket => internalsOf(client).connection.stream;

/** Whether the server has answered all that the client has sent. */
export const isIdle = (client: pg.ClientBase): boolean => internalsOf(client).readyForQuery === true;

/**
 * pg fails the queries of a broken connection, and also emits the error, which ends the process if nobody listens.
 * A listener is not enough, as BullMQ makes clients of its own and removes all their listeners before it ends them.
 * This changes every client in the process, so it is for reshard's services and never for the router.
 */
export function ignoreUnheardErrors(): void {
  pg.Client.prototype.emit = function (event, ...args) {
    if (event === "error" && this.listenerCount(event) === 0) return false;
    return EventEmitter.prototype.emit.call(this, event, ...args);
  };
}

/** Closes without waiting for the server, which may never answer. */
export function disconnect(client: pg.Client): void {
  if (isIdle(client)) void client.end();
  socketOf(client).destroy();
}

/** Sends the statements of a client in pipeline mode in one write, so that they reach the server together. */
export function queryTogether(client: pg.Client, statements: string[]): Promise<pg.QueryResult[]> {
  const socket = socketOf(client);
  socket.cork();
  const answers = statements.map((statement) => client.query(statement));
  socket.uncork();
  return Promise.all(answers);
}

/** Fails on the client's side if no answer comes in time. The statement may still be running. */
export function queryWithin(client: pg.ClientBase, text: string, timeoutMs: number): Promise<pg.QueryResult> {
  return client.query({ text, query_timeout: timeoutMs } as pg.QueryConfig);
}

/** Closes a prepared statement. A Close needs no answer, and is no error if the statement is not there. */
export function closeStatement(client: pg.ClientBase, name: string): void {
  const { connection } = internalsOf(client);
  connection.close({ type: "S", name }, true);
  delete connection.parsedStatements[name];
}

export interface MessageListeners {
  errorMessage?(error: pg.DatabaseError): void;
  parameterDescription?(message: { dataTypeIDs: number[] }): void;
  bindComplete?(): void;
  dataRow?(message: { fields: (string | null)[] }): void;
  commandComplete?(message: { text: string }): void;
  /** `I` is idle, `T` in a transaction and `E` in a failed one. */
  readyForQuery?(message: { status: string }): void;
}

/** Listens to the server's protocol messages, whichever query they answer. pg's own listeners run first. */
export function onMessages(client: pg.ClientBase, listeners: MessageListeners): void {
  for (const [name, listener] of Object.entries(listeners)) internalsOf(client).connection.on(name, listener);
}

/** pg and pg-pool give their own errors neither a code nor a class, so only the message identifies one. */
const CONNECTION_MESSAGES = new Set([
  "Connection terminated",
  "Connection terminated unexpectedly",
  "Connection terminated due to connection timeout",
  "Client has encountered a connection error and is not queryable",
  "Client was closed and is not queryable",
  "Query read timeout",
  "timeout expired",
  "timeout exceeded when trying to connect",
]);

export const isDriverConnectionError = (error: Error): boolean =>
  error.constructor === Error && CONNECTION_MESSAGES.has(error.message);

/** A login that pg itself gave up: SCRAM without a password, or a refusal in pg's own handling of `ssl`. */
export const isDriverLoginError = (error: Error): boolean =>
  /^SASL|certificate|does not support SSL/.test(error.message);

/** Runs a statement and keeps none of its rows. The extended protocol takes one statement only, however the server reads the text. */
export function runOneStatement(client: Pick<pg.ClientBase, "query">, text: string): Promise<unknown> {
  const query = new pg.Query({ text, queryMode: "extended" } as pg.QueryConfig);
  // Rows that have a listener are not collected.
  query.on("row", () => {});
  return new Promise((resolve, reject) => client.query(query.on("end", resolve).on("error", reject)));
}

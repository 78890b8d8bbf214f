import { ReshardError } from "@reshard/shardmap";
import pg from "pg";
import { failedCommit, Retry } from "./retry.ts";
import { isPlainStatement, isSelect } from "./sql-text.ts";
import { enterSql } from "./target.ts";
import { type Attempt, transactionAttempt } from "./transaction.ts";

/** As in pg, but with no `name`: a prepared statement is session state. */
export interface Statement {
  text: string;
  values?: unknown[];
  rowMode?: "array";
  types?: pg.CustomTypesConfig;
}

/** The part of pg.Query that its client calls, which pg's type declarations leave out. */
interface QueryProtocol extends pg.Submittable {
  prepare(connection: pg.Connection): void;
  handleDataRow(message: unknown): void;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
  handleError(error: Error, connection: pg.Connection): void;
  handleReadyForQuery(connection: pg.Connection): void;
}
type Done = (error: Error | null, result: pg.QueryResult) => void;
const Query = pg.Query as unknown as new (config: object, done: Done) => QueryProtocol;

/** A query with `enter` sent ahead of it. They share one Sync, and so one round trip and one transaction. */
class EnteringQuery extends Query {
  /** Whether the statement is on its way, and the server has not yet finished with it. */
  inFlight = false;
  readonly #enter: string;
  #entered = false;
  #failed = false;

  constructor(enter: string, statement: Statement, done: Done) {
    super({ ...statement, queryMode: "extended" }, done);
    this.#enter = enter;
  }

  override prepare(connection: pg.Connection): void {
    connection.parse({ name: "", text: this.#enter, types: [] }, true);
    connection.bind({}, true);
    connection.execute({}, true);
    super.prepare(connection);
    // A value that pg cannot serialize fails inside prepare, before the statement is executed.
    this.inFlight = !this.#failed;
  }

  override handleDataRow(message: unknown): void {
    if (this.#entered) super.handleDataRow(message);
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.#entered) super.handleCommandComplete(message, connection);
    this.#entered = true;
  }

  override handleError(error: Error, connection: pg.Connection): void {
    this.#failed = true;
    super.handleError(error, connection);
  }

  override handleReadyForQuery(connection: pg.Connection): void {
    this.inFlight = false;
    super.handleReadyForQuery(connection);
  }
}

export function queryAttempt(sql: string | Statement, given?: unknown[]): Attempt<pg.QueryResult> {
  const {
    text,
    values: own,
    rowMode,
    types,
  }: Statement = typeof sql === "string" ? { text: sql } : (sql ?? {});
  const values = given ?? own;
  if (typeof text !== "string" || !Array.isArray(values ?? [])) {
    const message = "A query needs SQL text and, if it has values, an array of them";
    throw new ReshardError("invalid-query", message, "Call router.query(key, sql, values).");
  }
  const statement = { text, values, rowMode, types };
  // In an implicit transaction a procedure may COMMIT and then fail, and a retry would repeat its work.
  if (!isPlainStatement(text)) return transactionAttempt((client) => client.query({ ...statement }));
  // A long SELECT that held the gate would keep a cutover waiting.
  const writer = !isSelect(text);

  return async (session, target) => {
    const { promise, resolve, reject } = Promise.withResolvers<pg.QueryResult>();
    const query = new EnteringQuery(enterSql(target, { writer }), statement, (error, result) =>
      error ? reject(error) : resolve(result),
    );
    if (session.broken) throw new Retry(session.broken);
    session.client.query(query);
    try {
      return await promise;
    } catch (error) {
      // The stack would otherwise lead to the socket, not to the application.
      if (error instanceof Error) Error.captureStackTrace(error);
      if (query.inFlight) throw await failedCommit(session, target, error);
      // A value could not be serialized or parsed. In the first case, the answer to `enter` is still due.
      session.discard(error as Error);
      throw error;
    }
  };
}

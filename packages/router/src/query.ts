import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { FramedQuery } from "./framed-query.ts";
import { failedCommit, Retry } from "./retry.ts";
import type { Session } from "./session.ts";
import { isPlainStatement, isSelect } from "./sql-text.ts";
import { enterSql, enterStep, type Target } from "./target.ts";
import { type Attempt, transactionAttempt } from "./transaction.ts";

/** As in pg. */
export interface Statement {
  text: string;
  values?: unknown[];
  rowMode?: "array";
  types?: pg.CustomTypesConfig;
  /** Prepares the statement where that is safe: in the `rows` layout, with no pooler in between. */
  name?: string;
}

/** A prepared statement that is missing, or is there already. */
const LOST_TRACK = ["26000", "42P05"];

export function queryAttempt(sql: string | Statement, given?: unknown[]): Attempt<pg.QueryResult> {
  const {
    text,
    values: own,
    rowMode,
    types,
    name,
  }: Statement = typeof sql === "string" ? { text: sql } : (sql ?? {});
  const values = given ?? own;
  if (typeof text !== "string" || !Array.isArray(values ?? [])) {
    const message = "A query needs SQL text and, if it has values, an array of them";
    throw new ReshardError("invalid-query", message, "Call router.query(key, sql, values).");
  }
  const statement = { text, values, rowMode, types };
  // A long SELECT that held the gate would keep a cutover waiting.
  const writer = !isSelect(text);
  // In an implicit transaction a procedure may COMMIT and then fail, and a retry would repeat its work.
  if (writer && !isPlainStatement(text))
    return transactionAttempt((client) => client.query({ ...statement }));

  return async (session, target) => {
    if (session.broken) throw new Retry(session.broken);
    // pg would take the parsing of `enter` for the statement's, and each schema has types of its own.
    const named = name && session.link === "prepared" && target.schema === null;
    const query = new FramedQuery(named ? { ...statement, name } : statement, [
      enter(session, target, writer),
    ]);
    session.client.query(query);
    try {
      return await query.result;
    } catch (error) {
      // The stack would otherwise lead to the socket, not to the application.
      if (error instanceof Error) Error.captureStackTrace(error);
      if (!query.reached && LOST_TRACK.includes((error as pg.DatabaseError).code ?? "")) {
        session.link = "shared";
        await session.settled();
        throw new Retry(error as Error);
      }
      if (query.inFlight) throw await failedCommit(session, target, error);
      // A value could not be serialized or parsed. In the first case, the answer to `enter` is still due.
      session.discard(error as Error);
      throw error;
    }
  };
}

/** Planning `enter` costs as much as running it, so it is prepared once a connection proves to be a backend's own. */
function enter(session: Session, target: Target, writer: boolean) {
  const { link } = session;
  if (link === "unknown" || link === "shared") return { text: enterSql(target, { writer }) };
  session.link = "prepared";
  return enterStep(target, writer, link === "prepared");
}

import { FramedQuery } from "@reshard/postgres/driver";
import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import type { Attempt } from "../core/dispatcher.ts";
import type { Target } from "../core/locator.ts";
import { Retry } from "../core/retry.ts";
import { isPlainStatement, isSelect } from "../core/sql-text.ts";
import { enterSql, enterStatement } from "./enter.ts";
import { failedCommit } from "./rollback.ts";
import type { Session } from "./session.ts";
import { transactionAttempt } from "./transaction.ts";

/** As in pg, but with no `name`: the router knows where a statement can be prepared. */
export interface Statement {
  text: string;
  values?: unknown[];
  rowMode?: "array";
  types?: pg.CustomTypesConfig;
}

/** A prepared statement that is missing, or is there already. */
const LOST_TRACK = ["26000", "42P05"];
/** How a prepared statement fails once its result or its parameters have changed type, or it is gone. */
const OUTDATED = /^(?:0A|22|26|42)/;

export function queryAttempt(
  sql: string | Statement,
  given: unknown[] | undefined,
  prepare: boolean | "all",
): Attempt<Session, pg.QueryResult> {
  const {
    text,
    values: own,
    rowMode,
    types,
  }: Statement = typeof sql === "string" ? { text: sql } : (sql ?? {});
  const values = given ?? own;
  if (typeof text !== "string" || !Array.isArray(values ?? [])) {
    const message = "A query needs SQL text and, if it has values, an array of them";
    throw new ReshardError("invalid-query", message);
  }
  // A long SELECT that held the shard's lock would keep a cutover waiting.
  const writer = !isSelect(text);
  // In an implicit transaction a procedure may COMMIT and then fail, and a retry would repeat its work.
  if (writer && !isPlainStatement(text))
    return transactionAttempt((client) => client.query({ text, values, rowMode, types } as Statement));

  // Text with no parameters is seldom run twice.
  const worthPreparing = prepare && !writer && values?.length;

  const attempt = async (session: Session, target: Target, named: boolean): Promise<pg.QueryResult> => {
    if (session.broken) throw new Retry(session.broken);
    // Not while `enter` is still to be parsed, which pg would take for the statement's parsing.
    const name =
      named && session.link === "prepared"
        ? session.prepared.nameOf(target.schema, text, prepare === "all")
        : undefined;
    const query = new FramedQuery({ text, values, rowMode, types, name }, [enter(session, target, writer)]);
    session.client.query(query);
    try {
      return await query.result;
    } catch (error) {
      // The stack would otherwise lead to the socket, not to the application.
      if (error instanceof Error) Error.captureStackTrace(error);
      const { code = "" } = error as pg.DatabaseError;
      // `enter` alone was bound, so the statement has not begun.
      if (
        name &&
        query.reached &&
        session.bound === 1 &&
        OUTDATED.test(code) &&
        (await session.rejected(error))
      ) {
        session.prepared.clear();
        return attempt(session, target, false);
      }
      if (!query.reached && LOST_TRACK.includes(code)) {
        session.link = "shared";
        await session.untilReady();
        throw new Retry(error as Error);
      }
      if (query.inFlight) throw await failedCommit(session, target, error);
      // A value could not be serialized or parsed. In the first case, the answer to `enter` is still due.
      session.discard(error as Error);
      throw error;
    }
  };
  return (session, target) => attempt(session, target, Boolean(worthPreparing));
}

/** Planning `enter` costs as much as running it, so it is prepared once a connection proves to be a backend's own. */
function enter(session: Session, target: Target, writer: boolean) {
  const { link } = session;
  if (link === "unknown" || link === "shared") return { text: enterSql(target, { writer }) };
  session.link = "prepared";
  return enterStatement(target, writer, link === "prepared");
}

import { FramedQuery } from "@reshard/postgres/driver";
import pg from "pg";
import { enterSql } from "../client/enter.ts";
import type { Statement } from "../client/query.ts";
import { abandon } from "../client/rollback.ts";
import type { Session } from "../client/session.ts";
import type { Attempt } from "../core/dispatcher.ts";
import type { Target } from "../core/locator.ts";
import { Retry } from "../core/retry.ts";
import type { Part } from "./divide.ts";

const BEGIN = { text: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" };
// Below 1, a float's text would not read back as the same value.
const EXACT_FLOATS = "pg_catalog.set_config('extra_float_digits', '3', true)";

/** The number of shards that a node has heard of, if it refused a reader that knew fewer. */
export function missedCount(error: unknown): number | undefined {
  return error instanceof pg.DatabaseError && error.code === "RS006" ? Number(error.detail) : undefined;
}

function confirmSql({ keyspace, schema, generation }: Target, { shards, exactly }: Part, count?: number) {
  const name = pg.escapeLiteral(keyspace);
  if (schema === null) return `, reshard.confirm(${name}, '{${shards}}', ${exactly}, ${generation})`;
  return exactly ? `, reshard.confirm_count(${name}, ${count})` : "";
}

/** Reads in one round trip, and in the very snapshot in which the node owns the part's shards. */
export function readAttempt(
  statement: Statement,
  part?: Part,
  count?: number,
): Attempt<Session, pg.QueryResult> {
  return async (session, target) => {
    if (session.broken) throw new Retry(session.broken);
    const confirm = part ? confirmSql(target, part, count) : "";
    const before = [
      BEGIN,
      { text: enterSql(target, { writer: false }) },
      { text: `SELECT ${EXACT_FLOATS}${confirm}` },
    ];
    const query = new FramedQuery(statement, before, [{ text: "COMMIT" }]);
    session.client.query(query);
    try {
      return await query.result;
    } catch (error) {
      if (await session.rejected(error)) throw await abandon(session, target, error);
      // Nothing was written, so a read whose connection broke can always be made again.
      const lost = session.broken && query.inFlight;
      session.discard(error as Error);
      throw lost ? new Retry(error as Error) : error;
    }
  };
}

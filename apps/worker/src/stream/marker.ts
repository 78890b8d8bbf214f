import { type Lsn, one, parseLsn, type Queryable } from "@reshard/postgres";

/** Commits a message to the log. A stream that has passed its position has passed all that committed before. */
export async function emitMarker(client: Queryable): Promise<Lsn> {
  const sql = "select pg_logical_emit_message(true, 'reshard', 'marker') as lsn";
  return parseLsn((await one<{ lsn: string }>(client, sql)).lsn);
}

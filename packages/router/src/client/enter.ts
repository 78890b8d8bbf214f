import type { FramingStatement } from "@reshard/postgres/driver";
import pg from "pg";
import type { Target } from "../core/locator.ts";

/**
 * Has the node confirm that it owns the shard, or is the home, and sets the search path until the transaction ends.
 * A writer also takes the shard's advisory lock, which a cutover waits for. A reader that writes after all is still
 * stopped by the fence's triggers.
 */
export function enterSql(
  { keyspace, shard, schema, node, generation }: Target,
  { writer }: { writer: boolean },
): string {
  const name = pg.escapeLiteral(keyspace);
  const call =
    shard === null
      ? `reshard.enter_home(${name}, ${pg.escapeLiteral(node)})`
      : `reshard.enter(${name}, ${shard}, ${writer}, ${generation})`;
  const path = schema === null ? null : pg.escapeLiteral(pathOf(schema));
  return select(call, path, "pg_catalog.pg_backend_pid(), ");
}

/** Cheaper to run than the call alone, and dearer to plan. */
const ENTER_IF_NEEDED = `CASE WHEN NOT EXISTS (
  SELECT FROM reshard.at_rest WHERE keyspace = $1 AND shard = $2 AND generation = $4
) THEN reshard.enter($1, $2, $3, $4) END`;

/** `enterSql` as a prepared statement. It is parsed unless the connection has `prepared` it already. */
export function enterStatement(
  { keyspace, shard, schema, generation }: Target,
  writer: boolean,
  prepared: boolean,
): FramingStatement {
  const values = [keyspace, String(shard), writer ? "t" : "f", String(generation)];
  if (schema !== null) values.push(pathOf(schema));
  const text = prepared ? undefined : select(ENTER_IF_NEEDED, schema === null ? null : "$5");
  return { name: "reshard_enter", text, values };
}

const pathOf = (schema: string) => `${pg.escapeIdentifier(schema)}, public`;

/** `Session` reads the backend's pid from the first field, and the shard's next node from the last. */
const select = (enter: string, path: string | null, first = "") =>
  `SELECT ${first}${path === null ? "" : `pg_catalog.set_config('search_path', ${path}, true), `}${enter}`;

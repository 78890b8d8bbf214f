import pg from "pg";

/** Where one try runs. */
export interface Target {
  keyspace: string;
  /** Null for a transaction on the home node, which is on no shard. */
  shard: number | null;
  /** Null in the `rows` layout. */
  schema: string | null;
  node: string;
  epoch: number;
  generation: number;
}

/**
 * Has the node confirm that it owns the shard, and sets the search path to its schema until the transaction ends.
 * A writer also takes the gate. One that claimed not to write still meets the fence when it does.
 */
export function enterSql(
  { keyspace, shard, schema, generation }: Target,
  { writer }: { writer: boolean },
): string {
  if (shard === null) return "SELECT";
  const enter = `reshard.enter(${pg.escapeLiteral(keyspace)}, ${shard}, ${writer}, ${generation})`;
  if (schema === null) return `SELECT ${enter}`;
  const path = pg.escapeLiteral(`${pg.escapeIdentifier(schema)}, public`);
  return `SELECT pg_catalog.set_config('search_path', ${path}, true), ${enter}`;
}

export const subjectOf = ({ shard }: Target): string => (shard === null ? "the home" : `shard ${shard}`);

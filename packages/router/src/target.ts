import pg from "pg";

/** Where one try runs. */
export interface Target {
  keyspace: string;
  shard: number;
  schema: string;
  node: string;
}

/**
 * Sets the search path until the transaction ends, and has the node confirm that it owns the shard.
 * A writer also takes the gate. One that claimed not to write still meets the fence when it does.
 */
export function enterSql({ keyspace, shard, schema }: Target, { writer }: { writer: boolean }): string {
  const path = pg.escapeLiteral(`${pg.escapeIdentifier(schema)}, public`);
  return `SELECT pg_catalog.set_config('search_path', ${path}, true), reshard.enter(${pg.escapeLiteral(keyspace)}, ${shard}, ${writer})`;
}

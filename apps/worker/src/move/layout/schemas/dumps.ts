import { findHolders } from "@reshard/postgres";
import { type NodeLink, waitOut } from "@reshard/replication";

/**
 * A condition on pg_locks that finds pg_dump under any application_name: it reads pg_extension before it locks a
 * table, and keeps that lock until it ends. reshard's own dumps read no rows.
 */
export const DUMPS = `(relation = 'pg_extension'::regclass and mode = 'AccessShareLock' and pid in (
  select pid from pg_stat_activity where usesysid is not null and application_name !~ '^reshard($|[ _])'))`;

/** pg_dump reads each table by the name that it had at the start, so it would fail once a schema is renamed. */
export function outwaitDumps(node: NodeLink): Promise<void> {
  return waitOut(node, "let its pg_dump finish before the shards' schemas are renamed", (client) =>
    findHolders(client, DUMPS),
  );
}

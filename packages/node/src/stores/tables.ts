import { type Queryable, rows } from "@reshard/postgres";

/** The tables that were given REPLICA IDENTITY FULL for a publication, and are now in none. */
export function findWidened(client: Queryable): Promise<{ oid: number; name: string }[]> {
  return rows(
    client,
    `select c.oid, c.oid::regclass::text as name
     from reshard.identities join pg_class c on c.oid = to_regclass(format('%I.%I', schema_name, table_name))
     where not reshard.needs_identity(c.oid)`,
  );
}

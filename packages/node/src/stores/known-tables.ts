import { exists, ident, literal, type Queryable, RELATIONS, rows } from "@reshard/postgres";

// `reshard.known_tables`: the tables in which every row of a move's shards has passed the fence or come from the move.
// A move deletes rows from no other table, as those may exist nowhere else.

/** A table that stores rows, in the keyspace's schemas or under a table there. */
export interface Leaf {
  oid: number;
  schema: string;
  name: string;
  attachment: string;
  /** The tables that it is a partition or a child of. */
  ancestors: number[];
  /** The move has it in `reshard.known_tables`, attached as it is now. */
  known: boolean;
}

export function readLeaves(client: Queryable, schemas: string[], move: string): Promise<Leaf[]> {
  return rows(
    client,
    `with recursive family (oid, ancestors) as (
       select oid, '{}'::oid[] from (${RELATIONS}) c where relkind in ('r', 'p')
       union all select inhrelid, ancestors || inhparent from family join pg_inherits on inhparent = oid)
     select distinct on (c.oid) c.oid, nspname as schema, relname as name, ancestors, a.attachment,
            exists (select from reshard.known_tables k where move = $2 and relation = c.oid
                    and coalesce(k.attachment = a.attachment, true)) as known
     from family join pg_class c using (oid) join pg_namespace n on n.oid = relnamespace,
          reshard.attachment(c.oid) a (attachment)
     where relkind = 'r' order by c.oid, cardinality(ancestors) desc`,
    [schemas, move],
  );
}

/** Records that the tables hold no row of the move's shards that it may not delete. */
export function recordKnownSql(move: string, leaves: Leaf[]): string {
  const unknown = leaves.filter(({ known }) => !known).map(({ oid, attachment }) => ({ oid, attachment }));
  return `delete from reshard.known_tables where move not in (select move from reshard.attempts);
    insert into reshard.known_tables
    select ${literal(move)}, oid, attachment from json_to_recordset(${literal(JSON.stringify(unknown))}) l (oid oid, attachment text)
    on conflict (move, relation) do update set attachment = excluded.attachment;`;
}

/** For the transaction in which a move makes a table. */
export function recordMadeSql(move: string, table: { schema: string; name: string }): string {
  return `insert into reshard.known_tables values (${literal(move)}, ${literal(ident(table.schema, table.name))}::regclass)
    on conflict do nothing;`;
}

export async function hasKnownTables(client: Queryable, move: string): Promise<boolean> {
  return exists(client, "select from reshard.known_tables where move = $1 limit 1", [move]);
}

/** The condition that the move may delete its shards' rows from the table with this quoted name. */
export function isKnownSql(move: string, table: string): string {
  return `exists (select from reshard.known_tables k where k.move = ${literal(move)} and k.relation = ${literal(table)}::regclass
    and coalesce(k.attachment = reshard.attachment(k.relation), true))`;
}

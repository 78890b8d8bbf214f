import type { Place } from "@reshard/node";
import { ident, one, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { notOwner, type Target } from "./survey.ts";

/** A shard's schema. One that has no shard number is being made, and has no owner yet. */
export function schemaPlace(
  keyspace: string,
  { name, node, shard }: Pick<Target, "name" | "node" | "shard">,
): Place {
  return {
    keyspace,
    name,
    node,
    schemas: async () => [name],
    async enter(client, role) {
      if (shard === null) await client.query(`create schema if not exists ${ident(name)}`);
      else if (!(await holdShard(client, keyspace, shard))) throw notOwner(node.name, name);
      await handOver(client, name, role);
    },
    async watch(client, _, run) {
      const { inPublic } = await one<{ inPublic: number[] }>(
        client,
        `select array(select oid from (${RELATIONS}) c) as "inPublic"`,
        [name === "public" ? [] : ["public"]],
      );
      await run();
      await confirmInside(client, name, inPublic);
    },
  };
}

/** Should the hold lapse, the gate and the row's lock still keep a cutover off until this transaction ends. */
async function holdShard(client: Queryable, keyspace: string, shard: number): Promise<boolean> {
  const ours = "where keyspace = $1 and shard = $2";
  const gate = `select pg_advisory_xact_lock_shared(reshard.gate_class(), gate) from reshard.copies ${ours}`;
  await client.query(gate, [keyspace, shard]);
  return (
    (await rows(client, `select from reshard.ownership ${ours} and owned for share`, [keyspace, shard]))
      .length > 0
  );
}

/** An empty schema that reshard made must not stay reshard's. */
async function handOver(client: Queryable, schema: string, role: string): Promise<void> {
  const unused = await rows(
    client,
    `select from pg_namespace n where nspname = $1 and pg_get_userbyid(nspowner) = session_user and session_user <> $2
       and not exists (select from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = n.oid)`,
    [schema, role],
  );
  if (unused.length > 0) await client.query(`alter schema ${ident(schema)} owner to ${ident(role)}`);
}

/**
 * A file that names a schema, or a name that falls through to `public`, would change the same table for
 * every shard. The transaction's locks tell. A dropped table has left the catalog, so those of `public` are given.
 */
async function confirmInside(client: Queryable, schema: string, inPublic: number[]): Promise<void> {
  const [stray] = await rows<{ name: string | null }>(
    client,
    `select nspname || '.' || relname as name
     from pg_locks l left join pg_class c on c.oid = relation left join pg_namespace n on n.oid = relnamespace
     where pid = pg_backend_pid() and locktype = 'relation' and mode = 'AccessExclusiveLock'
       and case when c.oid is null then relation = any($2::oid[]) else nspname <> $1 and nspname !~ '^pg_' end
       and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = relation and deptype = 'e')
       and relkind is distinct from 'i'
     limit 1`,
    [schema, inPublic],
  );
  if (!stray) return;
  throw new ReshardError(
    "migration-leaves-shard",
    `it changes ${stray.name ?? "a table in public"}, which is outside the shard.`,
    "Write names without a schema, and leave search_path alone. From a pg_dump, remove both.",
  );
}

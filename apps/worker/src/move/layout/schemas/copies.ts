import { checkVacancy } from "@reshard/layouts";
import { readShardCount, recordOwner, recordShardCount } from "@reshard/node";
import {
  createSchemaSql,
  dropSchema,
  findSchemas,
  ident,
  literal,
  MEMBERS,
  type Queryable,
  readDependencies,
  rows,
  tableKey,
  transaction,
} from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import { type Finding, refuse } from "@reshard/shardmap";
import type { Attempt } from "../../attempt.ts";
import type { MoveStream } from "../../stream.ts";
import { shardsOf } from "./shards.ts";

/** Records that the shards' schemas on a node are the move's copies there. Routers take the gate from then on. */
export function enlistSql(attempt: Attempt): string {
  const { move, names } = attempt;
  const values = shardsOf(attempt).map(({ id, schema }) =>
    [move.keyspace, id, move.id, names.gate, schema, names.retired(id), names.aside(id)].map(literal),
  );
  return `insert into reshard.copies values ${values.map((row) => `(${row})`)} on conflict do nothing`;
}

export function placeCopiesSql({ move }: Attempt, place: "hidden" | "shown"): string {
  return `select reshard.place_copies(${literal(move.id)}, ${place === "hidden"})`;
}

/** The present names of the move's copies on a node, by shard. */
export async function readCopies({ move }: Attempt, client: Queryable): Promise<Map<number, string>> {
  const sql = "select shard, schema_name as name from reshard.copies where move = $1";
  const found = await rows<{ shard: number; name: string }>(client, sql, [move.id]);
  return new Map(found.map(({ shard, name }) => [shard, name]));
}

/** Makes the empty schemas on the target. A tombstone or an empty schema that has the name steps aside. */
export async function foundCopies({ attempt, target, source, move, names, id }: MoveStream): Promise<void> {
  const shards = shardsOf(attempt);
  const count = await source.use((client) => readShardCount(client, move.keyspace));
  await target.use((client) =>
    transaction(
      client,
      async () => {
        if ((await readCopies(attempt, client)).size > 0) return;
        refuse(await checkVacancy(client, target.name, move.keyspace, shards));
        await recordOwner(client, move.keyspace, shards, { owner: source.name, owned: false });
        if (count) await recordShardCount(client, move.keyspace, count);
        const schemas = shards.map(
          (
            shard,
          ) => `select reshard.rename_schema(${literal(shard.schema)}, ${literal(names.aside(shard.id))});
            ${createSchemaSql(shard.schema)}`,
        );
        await client.query(
          `${schemas.join("")} ${enlistSql(attempt)}; insert into reshard.streams values (${id})`,
        );
      },
      { begin: `begin; ${target.guard}` },
    ),
  );
}

/** Refuses if dropping any part of a node's copies could take something along that the move did not put there. */
export async function confirmDisposable(attempt: Attempt, node: NodeLink, client: Queryable): Promise<void> {
  const copies = await readCopies(attempt, client);
  const names = [...copies.values()];
  const ownNames = new Map(shardsOf(attempt).map(({ id, schema }) => [copies.get(id), schema]));
  const recorded = await rows<{ schema: string; name: string }>(
    client,
    `select definition ->> 'schema' as schema, definition ->> 'name' as name from reshard.objects where move = $1`,
    [attempt.move.id],
  );
  // A routine is on record with its arguments.
  const known = new Set(
    recorded.flatMap(({ schema, name }) =>
      [name, ...beforeEachParenthesis(name)].map((name) => tableKey({ schema, name })),
    ),
  );
  const present = await rows<{ schema: string; name: string }>(
    client,
    `select nspname as schema, coalesce(relname, proname, typname) as name
     from (${MEMBERS}) m
     left join pg_class c on classid = 'pg_class'::regclass and c.oid = objid
     left join pg_proc p on classid = 'pg_proc'::regclass and p.oid = objid
     left join pg_type t on classid = 'pg_type'::regclass and t.oid = objid
     join pg_namespace n on n.oid = coalesce(relnamespace, pronamespace, typnamespace)
     where not exists (select from pg_depend d where (d.classid, d.objid) = (m.classid, m.objid) and d.objsubid = 0
                       and deptype in ('e', 'i') and (d.refclassid, d.refobjid) <> (m.classid, m.objid))`,
    [names],
  );
  const strangers = present.filter(
    ({ schema, name }) => !known.has(tableKey({ schema: ownNames.get(schema) ?? "", name })),
  );
  const { crossings } = await readDependencies(client, names);
  refuse([
    ...strangers.map(({ schema, name }) => notOurs(node, ident(schema, name), "is in the move's copy")),
    ...crossings
      .filter(({ kind }) => kind === "dependent")
      .map(({ object }) => notOurs(node, object, "depends on the move's copy")),
  ]);
}

function beforeEachParenthesis(name: string): string[] {
  return [...name.matchAll(/\(/g)].map(({ index }) => name.slice(0, index));
}

/** Drops what stands aside on a node, which must be a tombstone or empty. */
export function dropAsides({ move, names }: Attempt, node: NodeLink): Promise<void> {
  return node.use(async (client) => {
    const asides = await findSchemas(
      client,
      move.shards.map(({ id }) => names.aside(id)),
    );
    const used = asides.filter((schema) => schema.holdsObjects && !schema.tombstone);
    refuse(used.map(({ name }) => notOurs(node, `Schema ${ident(name)}`, "holds objects")));
    for (const { name } of asides) await dropSchema(client, name, node.guard);
  });
}

function notOurs(node: NodeLink, object: string, fault: string): Finding {
  return {
    code: "copy-in-use",
    object,
    message: `${object} on node ${node.name} ${fault}, and the move did not put it there.`,
    hint: "Drop it, or save it elsewhere if it is needed, and resume the move.",
  };
}

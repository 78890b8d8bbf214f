import type { SchemaShard } from "@reshard/node";
import {
  catalogQuery,
  createSchemaSql,
  grantSql,
  ident,
  literal,
  readAccess,
  type SchemaAccess,
  TOMBSTONE_COMMENT,
} from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import { dropAsides, type SchemasMove } from "./copies.ts";

interface Original {
  kind: "relation" | "type" | "function" | "procedure";
  schema: string;
  name: string;
  result: string;
  /** A relation's column types, or a routine's arguments. */
  parts: string[];
  /** A relation's column names, or a routine's input types. */
  signature: string[];
}

const ORIGINALS = catalogQuery(new URL("tombstone.sql", import.meta.url));
const STAND_INS_PER_TRANSACTION = 200;

/**
 * Builds, aside, the schemas that take the shards' names at the commit point. Without them a client's
 * search_path would fall through to a namesake in `public`.
 */
export async function buildTombstones(move: SchemasMove, source: NodeLink): Promise<void> {
  const { names, shards, schemas } = move;
  await dropAsides(move, source);
  const access = await source.use((client) => readAccess(client, schemas));
  const accessOf = new Map(access.map((each) => [each.schema, each]));
  const originals = Map.groupBy(await source.rows<Original>(ORIGINALS, [schemas]), (o) => o.schema);
  const statements = shards.flatMap((shard) => {
    // Overloads that differ only in the shard's own types have one stand-in between them.
    const distinct = new Map(
      originals.get(shard.schema)?.map((o) => [JSON.stringify([o.kind === "type", o.name, o.signature]), o]),
    );
    return [
      schemaSql(names.aside(shard.id), accessOf.get(shard.schema)),
      ...[...distinct.values()].map((original, i) => standInSql(move, shard, original, i)),
      dependentSql(names.aside(shard.id), [...distinct.values()]),
    ];
  });
  while (statements.length > 0) {
    const batch = statements.splice(0, STAND_INS_PER_TRANSACTION);
    await source.change(`set local synchronous_commit = off; ${batch.join("\n")}`);
  }
}

function schemaSql(name: string, access: SchemaAccess | undefined): string {
  const usage = access?.grants.filter((grant) => grant.privilege === "USAGE") ?? [];
  return `${createSchemaSql(name)} comment on schema ${ident(name)} is ${literal(TOMBSTONE_COMMENT)};
    ${grantSql(name, usage)}`;
}

function standInSql(
  { keyspace, names }: SchemasMove,
  shard: SchemaShard,
  original: Original,
  number: number,
): string {
  const { kind, parts, signature, result } = original;
  const name = ident(names.aside(shard.id), original.name);
  const gone = `reshard.gone(${literal(keyspace)}, ${shard.id})`;
  if (kind === "type") return `create domain ${name} as ${result};`;
  if (kind !== "relation") {
    return `create ${kind} ${name}(${parts}) ${kind === "function" ? `returns ${result}` : ""}
      language plpgsql as ${literal(`begin perform ${gone}; end`)};`;
  }
  // A view takes writes only if it lies on a table. A partitioned table with no partitions has no files.
  // pg_dump locks every table, which takes the right to read it.
  const empty = ident(names.aside(shard.id), `reshard_empty_${number}`);
  // A view may call a column xmin, which a table may not.
  const columns = parts.map((type, i) => `c${i} ${type}`);
  return `create table ${empty} (${["nothing integer", ...columns]}) partition by list (nothing);
    create view ${name} as select ${signature.map((column, i) => `c${i} as ${column}`)} from ${empty} where ${gone} ${parts.length > 0 ? "with check option" : ""};
    grant select, insert, update, delete on ${name} to public; grant select on ${empty} to public;`;
}

/** A view that depends on the stand-ins. A DROP that was meant for an original then fails, and drops no stand-in. */
function dependentSql(schema: string, originals: Original[]): string {
  const references = originals.map(({ kind, name, signature }) => {
    if (kind === "relation") return `${literal(ident(schema, name))}::regclass`;
    if (kind === "type") return `${literal(ident(schema, name))}::regtype`;
    return `${literal(`${ident(schema, name)}(${signature})`)}::regprocedure`;
  });
  return `create view ${ident(schema, "reshard_stand_ins")} as select array[${references}]::oid[];`;
}

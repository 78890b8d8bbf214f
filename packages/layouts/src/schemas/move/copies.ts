import {
  createStreamSql,
  forgetUnownedSql,
  type MoveNames,
  readCopyRows,
  readObjects,
  readShardCount,
  recordCopiesSql,
  recordOwner,
  recordShardCount,
  type SchemaShard,
} from "@reshard/node";
import {
  createSchemaSql,
  dropSchema,
  findHolders,
  findSchemas,
  ident,
  isLockTimeout,
  literal,
  MEMBERS,
  type Queryable,
  readDependencies,
  readTables,
  retry,
  rows,
  type Table,
  tableKey,
  transaction,
} from "@reshard/postgres";
import { CopyInUse, dismantlingGuard, type NodeLink, type Stream, waitOut } from "@reshard/replication";
import { type Finding, finding, refuse } from "@reshard/shardmap";
import type { MoveAttempt } from "../../layout.ts";
import { checkVacancy } from "../shards.ts";

/** One attempt at a move of schemas. Each schema is a "copy" on both nodes for as long as the move lasts. */
export interface SchemasMove {
  attempt: MoveAttempt;
  id: string;
  keyspace: string;
  names: MoveNames;
  shards: SchemaShard[];
  /** The shards' own schema names. */
  schemas: string[];
}

export function readShardTables(
  { schemas, names }: SchemasMove,
  node: NodeLink,
  publication = "",
): Promise<Table[]> {
  return node.use((client) => readTables(client, schemas, { publication, fence: names.fence }));
}

/** A shown copy has the shard's name. A hidden one has the move's name for it, and a tombstone has the shard's. */
export function placeCopiesSql(move: string, place: "hidden" | "shown"): string {
  return `select reshard.place_copies(${literal(move)}, ${place === "hidden"})`;
}

/**
 * A condition on pg_locks that finds pg_dump under any application_name: it reads pg_extension before it locks a
 * table, and keeps that lock until it ends. reshard's own dumps read no rows.
 */
export const DUMPS = `(relation = 'pg_extension'::regclass and mode = 'AccessShareLock' and pid in (
  select pid from pg_stat_activity where usesysid is not null and application_name !~ '^reshard($|[ _])'))`;

/** pg_dump reads each table by the name that it had at the start, so it would fail once a schema is renamed. */
export function waitOutDumps(node: NodeLink): Promise<void> {
  return waitOut(node, "let its pg_dump finish before the shards' schemas are renamed", (client) =>
    findHolders(client, DUMPS),
  );
}

/** Makes the empty schemas on the target. A tombstone or an empty schema that has the name steps aside. */
export async function createCopies(move: SchemasMove, { source, target }: Stream): Promise<void> {
  const { id, keyspace, names, shards } = move;
  const count = await source.use((client) => readShardCount(client, keyspace));
  const create = async (client: Queryable) => {
    if ((await readCopyRows(client, { move: id })).length > 0) return;
    refuse(await checkVacancy(client, target.name, keyspace, shards));
    await recordOwner(client, keyspace, shards, { owner: source.name, owned: false });
    if (count) await recordShardCount(client, keyspace, count);
    const schemas = shards.map(
      (shard) => `select reshard.rename_schema(${literal(shard.schema)}, ${literal(names.aside(shard.id))});
        ${createSchemaSql(shard.schema)}`,
    );
    await client.query(`${schemas.join("")} ${recordCopiesSql(move, shards)}; ${createStreamSql(id)}`);
  };
  await target.use((client) =>
    transaction(client, () => create(client), { begin: `begin; ${target.guard}` }),
  );
}

/**
 * Refuses if dropping any part of a node's copies could take something along that the move did not put there.
 * Returns the copies' present names.
 */
export async function confirmDisposable(
  { id, shards }: SchemasMove,
  node: NodeLink,
  client: Queryable,
): Promise<string[]> {
  const copies = new Map(
    (await readCopyRows(client, { move: id })).map(({ shard, schema }) => [shard, schema ?? ""]),
  );
  const names = [...copies.values()];
  const ownNames = new Map(shards.map(({ id, schema }) => [copies.get(id), schema]));
  // A routine is on record with its arguments.
  const known = new Set(
    (await readObjects(client, id)).flatMap(({ schema, name }) =>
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
  const foreign = present.filter(
    ({ schema, name }) => !known.has(tableKey({ schema: ownNames.get(schema) ?? "", name })),
  );
  const { crossings } = await readDependencies(client, names);
  refuse([
    ...foreign.map(({ schema, name }) => notOurs(node, ident(schema, name), "is in the move's copy")),
    ...crossings
      .filter(({ kind }) => kind === "dependent")
      .map(({ object }) => notOurs(node, object, "depends on the move's copy")),
  ]);
  return names;
}

function beforeEachParenthesis(name: string): string[] {
  return [...name.matchAll(/\(/g)].map(({ index }) => name.slice(0, index));
}

function notOurs(node: NodeLink, object: string, fault: string): Finding {
  return finding(
    "copy-in-use",
    object,
    `${object} on node ${node.name} ${fault}, and the move did not put it there.`,
  );
}

/** Drops what stands aside on a node, which must be a tombstone or empty. */
export function dropAsides({ shards, names }: SchemasMove, node: NodeLink): Promise<void> {
  return node.use(async (client) => {
    const asides = await findSchemas(
      client,
      shards.map(({ id }) => names.aside(id)),
    );
    const used = asides.filter((schema) => schema.holdsObjects && !schema.tombstone);
    refuse(used.map(({ name }) => notOurs(node, `Schema ${ident(name)}`, "holds objects")));
    for (const { name } of asides) await dropSchema(client, name, node.guard);
  });
}

/** Drops the copies on the node that does not own the shards, once no transaction reads them. */
export async function dropCopies(move: SchemasMove, node: NodeLink): Promise<void> {
  const { switchedAt, goal } = move.attempt.move;
  const { progress, signal } = node.supervisor;
  const isShown = !switchedAt || goal === "rollback";
  if (isShown) await waitOutDumps(node);
  await node.rows(`${node.receiverGuard}; ${placeCopiesSql(move.id, "hidden")}`);

  const drop = async (client: Queryable) => {
    for (const name of await confirmDisposable(move, node, client))
      await dropSchema(client, name, dismantlingGuard(node));
  };
  const onRetry = async () => {
    const inCopies = `relation in (select objid from reshard.objects_in_copies(${literal(move.id)}))`;
    const [reader] = await node.use((client) => findHolders(client, inCopies));
    const readers = `transactions that still use the old copy on ${node.name}${reader?.pid ? `, such as that of pid ${reader.pid}` : ""}`;
    if (performance.now() > node.lockDeadline) throw new CopyInUse(readers);
    progress.waitFor("readers", readers);
  };
  await retry(() => node.use(drop), {
    signal,
    firstDelayMs: 200,
    maxDelayMs: 200,
    shouldRetry: isLockTimeout,
    onRetry,
  }).finally(() => progress.waitFor("readers", null));
}

/** Removes the ownership rows of shards that the node does not own. A tombstone keeps its row, to name the owner. */
export async function forgetUnowned({ keyspace, schemas }: SchemasMove, node: NodeLink): Promise<void> {
  const found = await node.use((client) => findSchemas(client, schemas));
  const tombstones = new Set(found.flatMap(({ name, tombstone }) => (tombstone ? name : [])));
  await node.change(
    forgetUnownedSql(
      keyspace,
      schemas.filter((schema) => !tombstones.has(schema)),
    ),
  );
}

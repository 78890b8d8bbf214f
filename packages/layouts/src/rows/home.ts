import type { RowsKeyspace } from "@reshard/node";
import { evictAutovacuum, ident, literal, lockBriefly, type Queryable, rows } from "@reshard/postgres";
import { referenceFenceSql } from "./fence.ts";
import { type ClassedTable, labelOf, readSharding, type Sharding } from "./sharding.ts";

export * from "./home-sequences.ts";

export const referenceTables = ({ tables }: Sharding): ClassedTable[] =>
  tables.filter((table) => table.class.kind === "reference");

/** It stops writers, and neither readers nor the checks of foreign keys. */
export const stopWritersSql = (tables: ClassedTable[]): string =>
  tables.length > 0
    ? `lock table ${tables.map(({ schema, name }) => ident(schema, name))} in share row exclusive mode;`
    : "";

/** The keyspace as the node has it on record, once any transaction that is changing its home has ended. */
export async function readSettled(client: Queryable, name: string): Promise<RowsKeyspace | undefined> {
  const sql = "select definition from reshard.members where keyspace = $1 for share";
  return (await rows<{ definition: RowsKeyspace }>(client, sql, [name]))[0]?.definition;
}

/** Makes a node act on the home that the keyspace names. It fails on one that knows of a later home. */
export function recordHomeSql(sharding: Sharding, node: string): string {
  const { keyspace } = sharding;
  const { name, layout, homeEpoch = 0 } = keyspace;
  const record = `begin
    update reshard.members
    set definition = jsonb_set(definition, '{layout,home}', ${literal(JSON.stringify(layout.home))})
      || '{"homeEpoch": ${homeEpoch}}'
    where keyspace = ${literal(name)} and coalesce((definition -> 'homeEpoch')::integer, 0) <= ${homeEpoch};
    if not found then raise exception 'this node knows a later home of keyspace %', ${literal(name)}; end if;
  end`;
  const fences = referenceTables(sharding).map((table) => referenceFenceSql(keyspace, node, table));
  return `${fences.join("")} do ${literal(record)};`;
}

/** Opens the new home's reference tables, or has another node's refusals name it. */
export async function adoptHome(client: Queryable, keyspace: RowsKeyspace, node: string): Promise<void> {
  const sharding = await readSharding(client, keyspace);
  const tables = referenceTables(sharding);
  // A feed's transaction shares its attempt row, and only then looks whether the node is the home.
  const outwaitFeed = `select from reshard.attempts
    where move in (select move from reshard.streams where feeds = ${literal(keyspace.name)}) for update;`;
  await evictAutovacuum(
    client,
    tables.map(({ oid }) => oid),
  );
  await lockBriefly(
    client,
    { oid: tables[0]?.oid ?? 0, name: `${tables.map(labelOf).join(", ")} on node ${node}` },
    outwaitFeed + stopWritersSql(tables) + recordHomeSql(sharding, node),
  );
}

/** For a feed's transactions: what it brings is older than what a home has. It passes, as that feed is about to end. */
export function refuseAtHomeSql(keyspace: string, node: string): string {
  return `do ${literal(`begin
    if exists (select from reshard.members
               where keyspace = ${literal(keyspace)} and definition #>> '{layout,home}' = ${literal(node)}) then
      raise exception 'this node has become the home' using errcode = 'serialization_failure';
    end if; end`)}`;
}

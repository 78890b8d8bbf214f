import type { Membership, RowsKeyspace } from "@reshard/node";
import { isHomeSql, lockReferenceStreamsSql, setHomeSql } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { evictAutovacuum, ident, literal, lockBriefly } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { referenceFenceSql } from "../fence/triggers.ts";
import type { ClassedTable } from "../tables/classes.ts";
import { labelOf } from "../tables/classes.ts";
import type { Sharding } from "../tables/sharding.ts";
import { readSharding, referenceTables } from "../tables/sharding.ts";

/** It stops writers, and neither readers nor the checks of foreign keys. */
export const stopWritersSql = (tables: ClassedTable[]): string =>
  tables.length > 0
    ? `lock table ${tables.map(({ schema, name }) => ident(schema, name))} in share row exclusive mode;`
    : "";

/** Makes a node act on the home that the keyspace names. It fails on one that knows of a later home. */
export function recordHomeSql(sharding: Sharding, node: string): string {
  const fences = referenceTables(sharding).map((table) => referenceFenceSql(sharding.keyspace, node, table));
  return `${fences.join("")} ${setHomeSql(sharding.keyspace)};`;
}

/** Lets writers into the new home's reference tables, or has another node's refusals name it. */
export async function adoptHome(client: Queryable, keyspace: RowsKeyspace, node: string): Promise<void> {
  const sharding = await readSharding(client, keyspace);
  const tables = referenceTables(sharding);
  await evictAutovacuum(
    client,
    tables.map(({ oid }) => oid),
  );
  // A transaction of the reference stream locks its attempt row, and only then checks whether the node is the home.
  await lockBriefly(
    client,
    { oid: tables[0]?.oid ?? 0, name: `${tables.map(labelOf).join(", ")} on node ${node}` },
    `${lockReferenceStreamsSql(keyspace.name)}; ${stopWritersSql(tables)}${recordHomeSql(sharding, node)}`,
  );
}

/** What a reference stream brings is older than what a home has. The error is a transient one, as that stream is about to end. */
export function refuseAtHomeSql(keyspace: string, node: string): string {
  return `do ${literal(`begin
    if ${isHomeSql(keyspace, node)} then
      raise exception 'this node has become the home' using errcode = 'serialization_failure';
    end if; end`)}`;
}

/**
 * Moves and new layouts fence reference tables by the map. If that has missed a change of home, as after a restore of
 * the control database, they would make the former home writable, and its older rows would replace the newer.
 */
export function checkHomeRecord(
  { name, layout }: RowsKeyspace,
  node: string,
  member: Membership | undefined,
): Finding[] {
  const home = member?.keyspace.layout.home ?? layout.home;
  if (!layout.reference?.length || (home === node) === (layout.home === node)) return [];
  const message = `Node ${node} has ${home} on record as the home of ${name}, and the map has ${layout.home}.`;
  return [{ code: "ownership-mismatch", object: node, message, hint: "Run reshard doctor." }];
}

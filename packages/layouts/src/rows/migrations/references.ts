import { type Interceptor, takesPart } from "@reshard/node";
import {
  BECOME_MOVER,
  ident,
  type Migration,
  one,
  type Queryable,
  rows,
  type Statement,
} from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { type ClassedTable, isRoot, isSharded, labelOf } from "../tables/classes.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import { referenceTables, type Sharding } from "../tables/sharding.ts";

/** Whether the file writes one of the tables. Schemas are not compared, so a table of the same name counts too. */
export function writesAny(migration: Migration, tables: ClassedTable[]): boolean {
  const names = new Set(tables.map(({ name }) => name));
  return migration.steps.flat().some(({ writes }) => writes.some(({ name }) => names.has(name)));
}

export const mustSplit = (fault: string, hint: string) =>
  new ReshardError("migration-must-split", fault, hint);

/** Runs the statements that write reference tables at their home only. The other nodes get the rows from there. */
export function atHomeOnly(client: Queryable, sharding: Sharding, isHome: boolean): Interceptor {
  const oids = referenceTables(sharding).map(({ oid }) => oid);
  const written = async () => {
    const sql = `select sum(pg_stat_get_xact_tuples_inserted(t) + pg_stat_get_xact_tuples_updated(t)
                 + pg_stat_get_xact_tuples_deleted(t)) as count from unnest($1::oid[]) t`;
    return (await one<{ count: string | null }>(client, sql, [oids])).count;
  };
  return async (statement, execute) => {
    const { writes, line } = statement;
    const sql = "select from unnest($1::text[]) t where to_regclass(t)::oid = any($2::oid[])";
    const { length } =
      writes.length > 0 ? await rows(client, sql, [writes.map(({ quoted }) => quoted), oids]) : [];
    if (length > 0 && length === writes.length)
      return isHome ? execute().then(() => refuseShardedReads(client, sharding, statement)) : undefined;
    const before = await written();
    if (length === 0) await execute();
    if (length > 0 || (await written()) !== before) {
      throw mustSplit(
        `line ${line} writes a reference table along with other work.`,
        "Write it by a plain INSERT, UPDATE, DELETE or MERGE of its own, which runs on the home node only.",
      );
    }
  };
}

/**
 * Empties the reference tables of a node that has given up all its shards. The stream that comes with its next shard
 * fills them again.
 */
export async function dropStaleRows(client: Queryable, sharding: Sharding): Promise<void> {
  const tables = referenceTables(sharding).filter(isRoot);
  // A stream records itself before it reads the tables, so one that starts now finds them empty.
  for (const { schema, name } of tables) await client.query(`lock table ${ident(schema, name)}`);
  if (await takesPart(client, sharding.keyspace.name)) return;
  const deletes = tables.map((table) => `delete from ${fromItem(table)};`).join("");
  await client.query(`${BECOME_MOVER}; ${deletes} reset session_replication_role`);
}

/** Refuses a file that both alters and writes reference tables. Their stream stops while the nodes' columns differ, so
 * the other nodes would wait for the rows for ever. */
export function confirmReferencesFlow(migration: Migration, before: Sharding, after: Sharding): void {
  const shapeOf = (sharding: Sharding) => {
    const known = new Set(referenceTables(before).map(({ oid }) => oid));
    const tables = sharding.tables.filter(({ oid }) => known.has(oid));
    return JSON.stringify(tables.map((table) => [labelOf(table), table.stamp, table.key]).sort());
  };
  if (writesAny(migration, referenceTables(before)) && shapeOf(before) !== shapeOf(after)) {
    throw mustSplit(
      "it both alters reference tables and writes to them.",
      "Put the two in separate files, so that the rows can reach the other nodes in between.",
    );
  }
}

interface PlanNode {
  Schema?: string;
  "Relation Name"?: string;
  Plans?: PlanNode[];
}

/**
 * Refuses a statement that runs on the home only and reads a sharded table, of which the home has only some rows.
 * It goes by the statement's plan, in which views are expanded, and the checks of foreign keys do not appear.
 */
async function refuseShardedReads(client: Queryable, sharding: Sharding, statement: Statement) {
  if (/^truncate\b/i.test(statement.sql)) return;
  const [explained] = await rows<{ "QUERY PLAN": { Plan: PlanNode }[] }>(
    client,
    `explain (verbose, costs off, format json) ${statement.sql}`,
  );
  const nodes = (explained?.["QUERY PLAN"] ?? []).flatMap(({ Plan }) => flatten(Plan));
  const table = sharding.tables
    .filter(isSharded)
    .find(({ schema, name }) =>
      nodes.some((node) => node.Schema === schema && node["Relation Name"] === name),
    );
  if (!table) return;
  throw new ReshardError(
    "migration-spans-nodes",
    `line ${statement.line} writes a reference table from ${labelOf(table)}, of which the home has only its own shards' rows.`,
  );
}

function flatten(node: PlanNode): PlanNode[] {
  return [node, ...(node.Plans ?? []).flatMap(flatten)];
}

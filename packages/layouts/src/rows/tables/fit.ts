import { type Queryable, readOutline, rows } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import { byOid, type ClassedTable, decidingColumns, isSharded, isTravelling, labelOf } from "./classes.ts";
import type { Sharding } from "./sharding.ts";

/** What keeps a layout from working on a node's tables, whatever rows they hold. */
export function checkSharding(sharding: Sharding): Finding[] {
  const travelling = sharding.tables.filter(isTravelling);
  return [
    ...sharding.findings,
    ...checkForeignKeyClasses(sharding),
    ...checkResets(sharding),
    ...travelling.flatMap(checkHooks),
    ...(sharding.keyspace.layout.policy ? travelling.filter(isSharded).flatMap(checkPolicies) : []),
  ];
}

/** SET NULL or SET DEFAULT on a column that decides the shard would send the row to one that its node may not own. */
function checkResets({ tables, foreignKeys }: Sharding): Finding[] {
  const tableOf = byOid(tables);
  return foreignKeys.flatMap(({ name, child, resets }) => {
    const table = tableOf.get(child.oid);
    const column = table && decidingColumns(table).find((deciding) => resets.includes(deciding));
    if (!column) return [];
    return finding(
      "foreign-key-resets-key",
      labelOf(child),
      `Foreign key ${name} on ${labelOf(child)} can reset ${column}, which decides the row's shard.`,
    );
  });
}

/**
 * Triggers and rules that fire for replicas would fire for a move's writes. Disabling them would block the table's
 * writers.
 */
function checkHooks(table: ClassedTable): Finding[] {
  return table.replicaHooks.map(({ kind, name }) =>
    finding(
      "replica-trigger",
      labelOf(table),
      `The ${kind} ${name} on ${labelOf(table)} is enabled for replicas, so it would fire again for every copied row.`,
      `ALTER TABLE … ENABLE ${kind.toUpperCase()} ${name}, without ALWAYS or REPLICA.`,
    ),
  );
}

/** PostgreSQL shows a row that any permissive policy admits, so reshard's would make the application's void. */
function checkPolicies(table: ClassedTable): Finding[] {
  return table.idlePolicies.map((name) =>
    finding(
      "row-security",
      labelOf(table),
      `Policy ${name} on ${labelOf(table)} cannot work beside reshard's, unless the table has row-level security of its own first.`,
    ),
  );
}

/** Foreign keys that could not hold on every node, whatever the rows are. */
function checkForeignKeyClasses({ tables, foreignKeys }: Sharding): Finding[] {
  const tableOf = byOid(tables);
  return foreignKeys.flatMap((key) => {
    const [child, parent] = [tableOf.get(key.child.oid), tableOf.get(key.parent.oid)];
    if (!child || !parent || child.class.kind === "local" || parent.class.kind === "reference") return [];
    if (isSharded(child) && isSharded(parent)) return [];
    const [from, to] = [child, parent].map((table) => `${table.class.kind} table ${labelOf(table)}`);
    return finding(
      "foreign-key-class",
      labelOf(child),
      `Foreign key ${key.name} leads from ${from} to ${to}, whose rows would not be on the same nodes.`,
      `Make ${labelOf(parent)} a reference table, shard both tables, or drop the foreign key.`,
    );
  });
}

const MAX_NAMED = 10;

/** A node's tables, with a connection to it. */
export interface ConnectedTables {
  client: Queryable;
  sharding: Sharding;
}

/** Rows can pass between two nodes' existing tables only if these have the same columns, partitions and keys. */
export async function compareTables(
  model: ConnectedTables,
  other: ConnectedTables,
  node: string,
): Promise<Finding[]> {
  const travelling = new Set(model.sharding.tables.filter(isTravelling).map(labelOf));
  const readParts = async ({ client, sharding }: ConnectedTables) =>
    new Set([
      ...(await readOutline(client, model.sharding.schemas, "original"))
        .filter(
          ({ schema, relation, part }) =>
            travelling.has(`${schema}.${relation}`) && part.startsWith("column"),
        )
        .map(({ schema, relation, part }) => `${part} of ${schema}.${relation}`),
      ...sharding.tables
        .filter((table) => travelling.has(labelOf(table)))
        .map(
          (table) =>
            `table ${labelOf(table)} with key (${table.key?.map(({ name }) => name).join(", ") ?? ""})`,
        ),
    ]);
  const [ours, theirs] = [await readParts(model), await readParts(other)];
  const faults = [
    ...[...ours.difference(theirs)].map((part) => `lacks ${part}`),
    ...[...theirs.difference(ours)].map((part) => `has an extra ${part}`),
  ];
  return faults.slice(0, MAX_NAMED).map((fault) => finding("tables-differ", node, `Node ${node} ${fault}.`));
}

/**
 * The unique and exclusion constraints that lack the shard key, which each node can enforce only on its own rows.
 * Those on a column that a sequence or a uuid function fills are left out, as two nodes will not give the same value.
 */
export async function findLooseUniques(client: Queryable, { tables }: Sharding) {
  const sharded = byOid(tables.filter(isSharded));
  const found = await rows<{ oid: number; index: string; deferrable: boolean; columns: string[] }>(
    client,
    `select indrelid as oid, c.relname as index, not indimmediate as deferrable, k.columns
     from pg_index join pg_class c on c.oid = indexrelid, lateral (
       select array_agg(coalesce(attname::text, pg_get_indexdef(indexrelid, place + 1, true)) order by place) as columns,
              coalesce(bool_or(attidentity <> '' or pg_get_expr(adbin, adrelid) ~ '(nextval|uuid\\w*)\\('), false) as generated
       from generate_series(0, indnkeyatts - 1) place
       left join pg_attribute on attrelid = indrelid and attnum = indkey[place]
       left join pg_attrdef on adrelid = attrelid and adnum = attnum) k
     where indrelid = any($1::oid[]) and (indisunique and not k.generated or indisexclusion) and not c.relispartition
     order by indrelid, c.relname`,
    [[...sharded.keys()]],
  );
  return found.flatMap(({ oid, index, deferrable, columns }) => {
    const table = sharded.get(oid);
    if (!table || decidingColumns(table).every((column) => columns.includes(column))) return [];
    const warning: Finding = finding(
      "unique-without-key",
      labelOf(table),
      `${index} on ${labelOf(table)} (${columns.join(", ")}) lacks the shard key, so two nodes can each accept the same value.`,
    );
    return { warning, deferrable };
  });
}

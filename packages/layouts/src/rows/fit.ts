import type { OutlinePart } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { checkForeignKeyClasses } from "./crossings.ts";
import { decidingColumns } from "./expressions.ts";
import { type ClassedTable, isSharded, isTravelling, labelOf, type Sharding } from "./sharding.ts";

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

/** Such an action would send the row to another shard, which the node that runs it may not own. */
function checkResets({ tables, foreignKeys }: Sharding): Finding[] {
  const byOid = new Map(tables.map((table) => [table.oid, table]));
  return foreignKeys.flatMap(({ name, child, resets }) => {
    const table = byOid.get(child.oid);
    const column = table && decidingColumns(table).find((deciding) => resets.includes(deciding));
    if (!column) return [];
    return {
      code: "foreign-key-resets-key",
      object: labelOf(child),
      message: `Foreign key ${name} on ${labelOf(child)} can reset ${column}, which decides the row's shard.`,
      hint: "Make its action CASCADE or RESTRICT, leave that column out of SET NULL, or shard the table by another column.",
    };
  });
}

/** In a shard's own schema a move turns these off while it writes. In a shared table that would block every writer. */
function checkHooks(table: ClassedTable): Finding[] {
  return table.replicaHooks.map(({ kind, name }) => ({
    code: "replica-trigger",
    object: labelOf(table),
    message: `The ${kind} ${name} on ${labelOf(table)} is enabled for replicas, so it would fire again for every copied row.`,
    hint: `ALTER TABLE … ENABLE ${kind.toUpperCase()} ${name}, without ALWAYS or REPLICA.`,
  }));
}

/** PostgreSQL shows a row that any permissive policy admits, so reshard's would make the application's void. */
function checkPolicies(table: ClassedTable): Finding[] {
  return table.idlePolicies.map((name) => ({
    code: "row-security",
    object: labelOf(table),
    message: `Policy ${name} on ${labelOf(table)} cannot work beside reshard's, unless the table has row-level security of its own first.`,
    hint: 'Drop it. Or send the layout without "policy", enable row-level security with your policies, and send it with "policy" again.',
  }));
}

const MAX_NAMED = 10;

/** Rows can pass between two nodes' existing tables only if these have the same columns, partitions and keys. */
export function checkSameTables(
  source: { sharding: Sharding; outline: OutlinePart[] },
  target: { sharding: Sharding; outline: OutlinePart[]; name: string },
): Finding[] {
  const travelling = new Set(source.sharding.tables.filter(isTravelling).map(labelOf));
  const partsOf = ({ sharding, outline }: typeof source) =>
    new Set([
      ...outline
        .filter(
          ({ schema, relation, part }) =>
            travelling.has(labelOf({ schema, name: relation })) && part.startsWith("column"),
        )
        .map(({ schema, relation, part }) => `${part} of ${schema}.${relation}`),
      ...sharding.tables
        .filter((table) => travelling.has(labelOf(table)))
        .map(
          (table) =>
            `table ${labelOf(table)} with key (${table.key?.map(({ name }) => name).join(", ") ?? ""})`,
        ),
    ]);
  const [ours, theirs] = [partsOf(source), partsOf(target)];
  const faults = [
    ...[...ours.difference(theirs)].map((part) => `lacks ${part}`),
    ...[...theirs.difference(ours)].map((part) => `has an extra ${part}`),
  ];
  return faults.slice(0, MAX_NAMED).map((fault) => ({
    code: "tables-differ",
    object: target.name,
    message: `Node ${target.name} ${fault}.`,
    hint: "Apply the same migrations to both nodes.",
  }));
}

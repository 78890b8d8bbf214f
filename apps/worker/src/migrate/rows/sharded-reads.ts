import { isSharded, labelOf, type Sharding } from "@reshard/layouts";
import { type Queryable, rows, type Statement } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

interface PlanNode {
  Schema?: string;
  "Relation Name"?: string;
  Plans?: PlanNode[];
}

/**
 * Refuses a statement that runs on the home only and reads a sharded table, of which the home has only some rows.
 * It goes by the statement's plan, in which views are expanded, and the checks of foreign keys do not appear.
 */
export async function refuseShardedReads(client: Queryable, sharding: Sharding, statement: Statement) {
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
    "Read the values from all shards with the router's scatter, and write them out in the file or in a homeTransaction.",
  );
}

function flatten(node: PlanNode): PlanNode[] {
  return [node, ...(node.Plans ?? []).flatMap(flatten)];
}

import type { RowsKeyspace } from "@reshard/node";
import {
  atLength,
  isInstalled,
  readCopiedShards,
  readMembership,
  readOwnership,
  withInstalled,
} from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { rows } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import type { Finding, ShardMap } from "@reshard/shardmap";
import { shardCount } from "@reshard/shardmap";
import type { ClassedTable } from "../tables/classes.ts";
import { decidingColumns, isReference, isRoot, labelOf } from "../tables/classes.ts";
import { isAmong, keyText, rowLabel, sumRows } from "../tables/expressions.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import { isInline, ruleSql, shardOfText } from "../tables/rule.ts";
import { shardedRoots } from "../tables/sharding.ts";
import type { NodeTables } from "./node-tables.ts";
import { unguarded } from "./node-tables.ts";

/** Whether each node holds only rows that it should. `suspects` gives the sharded tables to read. */
export async function checkRows(
  nodes: NodeTables[],
  home: NodeTables,
  placements: ShardMap["shards"],
  suspects: (each: NodeTables) => ClassedTable[],
): Promise<Finding[]> {
  const results = nodes.map(async (each) => [
    ...(await checkPlacement(each, placements, shardedRoots({ tables: suspects(each) }))),
    ...(each === home ? [] : await checkReferences(each, home)),
  ]);
  return (await Promise.all(results)).flat();
}

function checkPlacement(
  each: NodeTables,
  placements: ShardMap["shards"],
  tables: ClassedTable[],
): Promise<Finding[]> {
  const { node, sharding } = each;
  const { name, routing } = sharding.keyspace;
  const scan = async (client: Queryable) => {
    // A node is ahead of the map between a commit point and its publication.
    const owned = (await readOwnership(client)).filter((row) => row.keyspace === name && row.owned);
    const allowed = new Set([...owned.map(({ shard }) => shard), ...(await readCopiedShards(client, name))]);
    const foreign = placements.flatMap((shard) =>
      shard.node === node.name || allowed.has(shard.id) ? [] : shard.id,
    );
    // In SQL, a key that has no shard gets the number after the last.
    if (routing.kind === "geo" || routing.kind === "directory") foreign.push(placements.length);
    const findings: Finding[] = [];
    for (const table of foreign.length > 0 ? tables : []) {
      findings.push(...(await findMisplacedRows(client, node.name, sharding.keyspace, table, foreign)));
    }
    return findings;
  };
  return atLength(node, (client) => withRule(client, sharding.keyspace, () => scan(client)));
}

async function checkReferences(each: NodeTables, home: NodeTables): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const table of unguarded(each).filter(isRoot)) {
    // One that is fenced as a reference table already may only be lagging.
    if (!isReference(table) || table.ownTriggers.reshard_reference) continue;
    const sumOn = ({ node }: NodeTables) => atLength(node, (client) => sumRows(client, table));
    const sum = await sumOn(each);
    if (sum === null || sum === (await sumOn(home))) continue;
    findings.push({
      code: "reference-differs",
      object: labelOf(table),
      message: `Reference table ${labelOf(table)} has other rows on node ${each.node.name} than on its home, ${home.node.name}.`,
      hint: `reshard overwrites nothing. Make the rows equal, or empty the table on ${each.node.name}.`,
    });
  }
  return findings;
}

/** Runs a scan that computes shards. What the node lacks for that is made in a transaction that is rolled back. */
async function withRule<T>(client: Queryable, { name, routing }: RowsKeyspace, scan: () => Promise<T>) {
  if (await readMembership(client, name)) return scan();
  if (isInline(routing) && (await isInstalled(client))) return scan();
  return withInstalled(client, () => client.query(ruleSql(routing)).then(scan), "rollback");
}

const EXAMPLES = 5;

/** Names some rows of a sharded table that are in the `foreign` shards. Needs the `reshard` schema. */
async function findMisplacedRows(
  client: Queryable,
  node: string,
  { routing }: RowsKeyspace,
  table: ClassedTable,
  foreign: number[],
): Promise<Finding[]> {
  const row = rowAt("t");
  const deciding = decidingColumns(table);
  // A row that has a parent is misplaced only if the parent is.
  const scope =
    table.class.kind === "via" ? `(${deciding.map((name) => `${row(name)} is null`).join(" or ")})` : "true";
  const naming = table.key?.map(({ name }) => name) ?? deciding;
  const text = keyText(table, row);
  const found = await rows<{ row: string; key: string; shard: number }>(
    client,
    `select ${rowLabel("t", naming)} as row,
            ${text} as key, ${shardOfText(routing, text)} as shard
     from ${fromItem(table)} t where ${scope} and ${isAmong(routing, foreign, table, scope)} limit ${EXAMPLES}`,
  );
  return found.map(({ row, key, shard }) => ({
    code: "misplaced-row",
    object: labelOf(table),
    message: `Row ${row} in ${labelOf(table)} on node ${node} has key ${JSON.stringify(key)}, which ${shard < shardCount(routing) ? `is in shard ${shard}, and that shard is placed on another node` : "the routing gives no shard"}.`,
    hint: "Give the routing and the placement by which the data was split, or put the row on its shard's node.",
  }));
}

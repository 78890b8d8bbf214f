import {
  atLength,
  isInstalled,
  onNode,
  type RowsKeyspace,
  readCopiedShards,
  readMembership,
  readOwned,
  withInstalled,
} from "@reshard/node";
import { one, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import { type ErrorCode, type Finding, finding, hashes, type ShardMap, shardCount } from "@reshard/shardmap";
import { checkPrivileges } from "../../check/privileges.ts";
import { checkSharedSchemas, schemaTaken } from "../../keyspace-records.ts";
import {
  type ClassedTable,
  decidingColumns,
  isReference,
  isRoot,
  isTravelling,
  labelOf,
} from "../tables/classes.ts";
import { isAmong, keyText, rowLabel, sumRows } from "../tables/expressions.ts";
import { checkSharding, compareTables } from "../tables/fit.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import { isInline, ruleSql, shardOfText } from "../tables/rule.ts";
import { type Sharding, shardedRoots } from "../tables/sharding.ts";
import { type NodeTables, unguarded } from "./node-tables.ts";

/** What keeps the layout from working on the nodes, whatever rows they hold. Each is compared with the home. */
export async function checkDefinitions(nodes: NodeTables[], home: NodeTables): Promise<Finding[]> {
  const isHomeFit = home.sharding.findings.length + home.sharding.absent.length === 0;
  const findings: Finding[] = [];
  for (const each of nodes) {
    const { node, sharding } = each;
    const unfit = [
      ...sharding.absent.map((name) => unknownTable(name, node.name)),
      ...checkSharding(sharding),
    ];
    findings.push(...unfit, ...checkNeighbours(each));
    await onNode(node, async (client) => {
      findings.push(...(await checkServer(client, node.name, sharding)));
      if (each === home || unfit.length > 0 || !isHomeFit) return;
      const compare = (model: Queryable) =>
        compareTables({ client: model, sharding: home.sharding }, { client, sharding }, node.name);
      findings.push(...(await onNode(home.node, compare)));
    });
  }
  // A fault in the layout itself is found on every node.
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

const unknownTable = (name: string, node: string): Finding =>
  finding(
    "unknown-table",
    name,
    `Node ${node} has no table ${name}.`,
    'Write each name as schema.table, and list in "nodes" only those that hold the tables now.',
  );

/** The layout's schemas that belong to other keyspaces. */
export function checkNeighbours({
  node,
  sharding: { keyspace, schemas },
  ownership,
  memberships,
}: NodeTables): Finding[] {
  return [
    ...checkSharedSchemas(node.name, memberships, keyspace.name, schemas),
    ...ownership.flatMap(({ schema, keyspace: other }) =>
      schema !== null && schemas.includes(schema) ? schemaTaken(schema, node.name, other) : [],
    ),
  ];
}

const PROBE = "a key that is longer than one block";

/** What keeps reshard from fencing a keyspace's tables on this server, with this role. */
async function checkServer(client: Queryable, node: string, sharding: Sharding): Promise<Finding[]> {
  const { keyspace, schemas, tables } = sharding;
  const server = await one<{ hash: string; bypasses: boolean; creates: boolean }>(
    client,
    `select hashtext($1::text collate "C") & 4294967295 as hash, rolsuper or rolbypassrls as bypasses,
            has_database_privilege(current_database(), 'create') as creates
     from pg_roles where rolname = current_user`,
    [PROBE],
  );
  const sequences = await rows<{ oid: number }>(
    client,
    `select oid from (${RELATIONS}) c where relkind = 'S'`,
    [schemas],
  );
  const travelling = tables.filter(isTravelling);
  const findings = await checkPrivileges(client, node, schemas, [...travelling, ...sequences]);
  const find = (code: ErrorCode, fault: string, hint: string) =>
    findings.push({ code, object: node, message: `On node ${node}, ${fault}.`, hint });
  if (!server.creates) {
    find("missing-privilege", "the role may not create schemas", "GRANT CREATE ON DATABASE to the role.");
  }
  if (keyspace.layout.policy && !server.bypasses) {
    const hint = 'Give the role BYPASSRLS, or leave "policy" out.';
    find("row-security", "the policy would hide rows from reshard's own role", hint);
  }
  if (
    "hash" in keyspace.routing &&
    keyspace.routing.hash === "hashtext" &&
    Number(server.hash) !== hashes.hashtext(Buffer.from(PROBE))
  ) {
    const hint = 'Choose the hash "murmur3", which is the same on big-endian servers.';
    find("hash-differs", "hashtext gives other values than it does in the router", hint);
  }
  return findings;
}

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
    const owned = await readOwned(client, name);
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
    findings.push(
      finding(
        "reference-differs",
        labelOf(table),
        `Reference table ${labelOf(table)} has other rows on node ${each.node.name} than on its home, ${home.node.name}.`,
        `reshard overwrites nothing. Make the rows equal, or empty the table on ${each.node.name}.`,
      ),
    );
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
  return found.map(({ row, key, shard }) =>
    finding(
      "misplaced-row",
      labelOf(table),
      `Row ${row} in ${labelOf(table)} on node ${node} has key ${JSON.stringify(key)}, which ${shard < shardCount(routing) ? `is in shard ${shard}, and that shard is placed on another node` : "the routing gives no shard"}.`,
    ),
  );
}

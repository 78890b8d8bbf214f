import {
  hasKnownTables,
  type Leaf,
  readCopiedShards,
  readLeaves,
  readMembership,
  readOwnership,
  readUnownedCopies,
  recordKnownSql,
} from "@reshard/node";
import { ident, literal, type Queryable, rows } from "@reshard/postgres";
import { deletePastFenceSql, rowAt } from "@reshard/replication";
import { type Finding, finding, shardCount } from "@reshard/shardmap";
import { namedShards } from "@reshard/units";
import { byOid, type ClassedTable, isSharded, labelOf } from "../tables/classes.ts";
import { hasRows, keyText } from "../tables/expressions.ts";
import { shardOfText } from "../tables/rule.ts";
import { readSharding, type Sharding } from "../tables/sharding.ts";
import { isFenced } from "./triggers.ts";

// Rows can reach a node without passing the fence: by ATTACH PARTITION or INHERIT where there is no event trigger,
// or in a table that is filled before it is fenced. They may exist nowhere else, so reshard never takes them for a copy.

/**
 * Call it before a move writes to its copy on a node, or deletes it. Of the tables that were made or attached since the
 * last call, it reports those with rows that the move would delete, and records the others as known.
 */
export async function checkNewTables(
  client: Queryable,
  node: string,
  keyspace: string,
  move: string,
): Promise<Finding[]> {
  const member = await readMembership(client, keyspace);
  const leaves = member ? await readLeaves(client, member.schemas, move) : [];
  if (!member || leaves.every(({ known }) => known)) return [];
  const copy = (await readUnownedCopies(client, keyspace)).find((each) => each.move === move);
  if (!copy) return [];
  // With nothing on record there is no telling new tables from old, as on a node that lost the shards to a claim.
  if (!(await hasKnownTables(client, move))) return client.query(recordKnownSql(move, leaves)).then(() => []);

  const sharding = await readSharding(client, member.keyspace);
  const classed = byOid(sharding.tables);
  // A cancel of the node's first move empties or drops the tables whole.
  const isFirst = member.firstMove === move;
  const findings: Finding[] = [];
  const clean: Leaf[] = [];
  for (const leaf of leaves.filter(({ known }) => !known)) {
    const like = [leaf.oid, ...leaf.ancestors].map((oid) => classed.get(oid)).find(Boolean);
    if (!like && !(isFirst && leaf.ancestors.length > 0)) continue;
    const table = like && isSharded(like) ? { ...like, schema: leaf.schema, name: leaf.name } : undefined;
    const held = table ? await readShardsHeld(client, sharding, table) : [];
    const shards = isFirst ? held : held.filter((shard) => copy.shards.includes(shard));
    const atRisk =
      isFirst && like?.class.kind !== "local"
        ? await hasRows(client, { ...leaf, leaf: true })
        : shards.length > 0;
    const discard = `select reshard.discard_rows(${literal(move)}, ${literal(ident(leaf.schema, leaf.name))})`;
    if (!atRisk) clean.push(leaf);
    else
      findings.push(
        unfencedRows(node, leaf, shards, `let the move delete them with \`${discard}\`, and resume it`),
      );
  }
  if (clean.length > 0) await client.query(recordKnownSql(move, clean));
  return findings.sort((a, b) => a.message.localeCompare(b.message));
}

/** Reports the rows, in tables that lack a part of the fence, of shards that the node neither owns nor has a copy of. */
export async function checkUnfencedTables(
  client: Queryable,
  node: string,
  sharding: Sharding,
): Promise<Finding[]> {
  const { keyspace, tables } = sharding;
  const open = tables.filter((table) => table.leaf && isSharded(table) && !isFenced(keyspace, node, table));
  if (open.length === 0) return [];
  const unowned = (await readOwnership(client)).filter((row) => row.keyspace === keyspace.name && !row.owned);
  const foreign = new Set(unowned.map(({ shard }) => shard)).difference(
    new Set(await readCopiedShards(client, keyspace.name)),
  );
  const findings: Finding[] = [];
  // Child rows come first, as their shard is found through their parents.
  for (const table of foreign.size > 0 ? open.sort((a, b) => b.depth - a.depth) : []) {
    const shards = (await readShardsHeld(client, sharding, table)).filter((shard) => foreign.has(shard));
    const condition = `reshard.shard_of(${literal(keyspace.name)}, ${keyText(table, rowAt("t"))}) = any('{${shards}}')`;
    if (shards.length > 0)
      findings.push(
        unfencedRows(node, table, shards, `delete them with \`${deletePastFenceSql(table, condition)}\``),
      );
  }
  return findings;
}

async function readShardsHeld(
  client: Queryable,
  { keyspace }: Sharding,
  table: ClassedTable,
): Promise<number[]> {
  const found = await rows<{ shard: number }>(
    client,
    `select distinct ${shardOfText(keyspace.routing, "key")} as shard
     from (select distinct ${keyText(table, rowAt("t"))} as key from only ${ident(table.schema, table.name)} t offset 0) keys
     where key is not null order by 1`,
  );
  return found.map(({ shard }) => shard).filter((shard) => shard < shardCount(keyspace.routing));
}

function unfencedRows(
  node: string,
  table: { schema: string; name: string },
  shards: number[],
  remedy: string,
): Finding {
  return finding(
    "unfenced-rows",
    labelOf(table),
    `Table ${labelOf(table)} on node ${node} has rows${shards.length > 0 ? ` of ${namedShards(shards)}` : ""} that the node does not own, and that may have come past the fence.`,
    `They are kept. Write those that their owner lacks there. Then, on ${node} and as reshard's role, ${remedy}.`,
  );
}

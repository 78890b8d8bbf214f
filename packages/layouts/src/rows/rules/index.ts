import {
  atLength,
  type Client,
  onNode,
  type RowsKeyspace,
  readEveryNode,
  readMembership,
  type Transition,
} from "@reshard/node";
import { type NodeAddress, type Queryable, rows } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import {
  applyChange,
  canonicalText,
  directoryEntries,
  keyedRouting,
  keyTypesOf,
  ReshardError,
  type Rule,
  type RuleChange,
  type ShardMap,
  shardOf,
  subKeys,
  timeText,
} from "@reshard/shardmap";
import type { Fleet, RollOut, RuleChanges } from "../../layout.ts";
import { type ClassedTable, isRoot, isSharded } from "../tables/classes.ts";
import { keyText } from "../tables/expressions.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import { rangePosition, shardOfText } from "../tables/rule.ts";
import { readSharding, type Sharding } from "../tables/sharding.ts";
import { adoptRule, endOverlap } from "./transition.ts";

/** A change leaves every key on its node, so the nodes can take it in any order and at any distance in time. */
export function rowsRules(keyspace: RowsKeyspace): RuleChanges {
  return {
    prepare: (map, change, fleet) => rehearse(keyspace, map, change, fleet),
    onNodes: {
      rollOut: (...args) => rollOut(keyspace, ...args),
      repeat: adoptRule,
      findMedian: async (client, rule, shard) =>
        findMedian(client, await readSharding(client, keyspace), rule, shard),
    },
  };
}

function transitionOf(map: ShardMap, next: ShardMap): Transition {
  const { keyspace, routing, generation = 1, shards: after } = next;
  return { keyspace, routing, generation, before: map.shards, after };
}

/** A node that owns no shard may be down: it catches up before it gets any. */
async function findMembers({ keyspace, shards }: ShardMap, fleet: Fleet): Promise<NodeAddress[]> {
  const owners = new Set(shards.map(({ node }) => node));
  const member = (client: Client) => readMembership(client, keyspace);
  const nodes = await readEveryNode(await fleet.nodes.addresses(), { member }, owners);
  return nodes.flatMap(({ node, member }) => (member || owners.has(node.name) ? node : []));
}

/** A recorded change only rolls forward, so each node first makes it in a transaction that is rolled back. */
async function rehearse(
  keyspace: RowsKeyspace,
  map: ShardMap,
  change: RuleChange,
  fleet: Fleet,
): Promise<void> {
  const { name } = keyspace;
  const [move] = await fleet.moves.unfinished(name);
  if (move) {
    const message = `Keyspace ${name} has move ${move.id}, which is ${move.state}`;
    throw new ReshardError(
      "keyspace-in-use",
      message,
      "Clean it up, or cancel it, before the routing changes.",
    );
  }
  if (change.kind === "add-shard" && !map.shards.some(({ node }) => node === change.node)) {
    const hint = "Add the shard on a node that has some, and move it.";
    throw new ReshardError("invalid-change", `Node ${change.node} has no shard of ${name}`, hint);
  }
  const next = applyChange(map, change);
  const rehearsals = (await findMembers(map, fleet)).map((node) =>
    onNode(node, async (client) => {
      if (((await readMembership(client, name))?.keyspace.generation ?? 1) > (map.generation ?? 1))
        throw new ReshardError(
          "ownership-mismatch",
          `Node ${node.name} has a later routing of ${name} than the map`,
        );
      await adoptRule(client, node.name, transitionOf(map, next), { end: "rollback" });
    }),
  );
  await Promise.all(rehearsals);
  const used = await findUsedKeys(keyspace, next, abandonedKeys(map, next), fleet);
  if (used.length > 0) throw keyInUse(used);
}

async function rollOut(
  keyspace: RowsKeyspace,
  map: ShardMap,
  change: RuleChange,
  fleet: Fleet,
  publishMap: () => Promise<unknown>,
): Promise<RollOut> {
  const next = applyChange(map, change);
  const transition = transitionOf(map, next);
  const members = await findMembers(map, fleet);
  // A reader with the old salts would miss what a writer with the new ones has written.
  const overlap = change.kind !== "salt" && change.kind !== "unsalt";
  await Promise.all(
    members.map((node) => onNode(node, (client) => adoptRule(client, node.name, transition, { overlap }))),
  );
  await publishMap();
  const ended = await Promise.all(
    members.map((node) => onNode(node, (client) => endOverlap(client, transition))),
  );

  const abandoned = abandonedKeys(map, next);
  if (abandoned.length > 0 && ended.includes(false)) {
    throw new ReshardError(
      "routing-changing",
      `A transaction from before the change of ${keyspace.name}'s routing is still open, and may yet write a removed key`,
      "The change finishes by itself when that transaction ends.",
    );
  }
  const used = await findUsedKeys(keyspace, next, abandoned, fleet);
  return { restoring: restoring(map, change, used), refusal: used.length > 0 ? keyInUse(used) : null };
}

/** Each table's keys, with how many rows they have. */
function keysSql(tables: ClassedTable[], wanted: (key: string) => string): string {
  const each = tables.filter(isRoot).map((table) => {
    const key = keyText(table, rowAt("t"));
    return `select ${key} as key, count(*) as size from ${fromItem(table)} t where ${wanted(key)} group by 1`;
  });
  return each.join(" union all ") || "select '' as key, 0 as size where false";
}

const isKeyed = (table: ClassedTable) => table.class.kind === "keyed";

/** The bound that parts the keyed tables' rows in a range most evenly. There is none with fewer than two keys. */
async function findMedian(client: Queryable, { tables }: Sharding, rule: Rule<"range">, shard: number) {
  const keys = keysSql(tables.filter(isKeyed), (key) => `${shardOfText(rule, key)} = ${shard}`);
  const [median] = await rows<{ place: string | Buffer }>(
    client,
    `select place from (
       select place, sum(size) over (order by place) - size as below, sum(size) over () as total
       from (select ${rangePosition(rule, "key")} as place, sum(size) as size from (${keys}) keys group by 1) places) sums
     where below > 0 order by abs(2 * below - total), place limit 1`,
  );
  return median && (rule.type === "time" ? timeText(BigInt(String(median.place))) : String(median.place));
}

/** The keys whose rows a client finds only because the rule lists them. */
function listedKeys({ routing }: ShardMap): { own: string[]; salted: string[] } {
  const closed = routing.kind === "directory" && routing.default === undefined;
  return {
    own: closed ? directoryEntries(routing).map(([key]) => key) : [],
    salted: (keyedRouting(routing).salts ?? []).flatMap(subKeys),
  };
}

/** The keys whose rows no client would find after the change. */
function abandonedKeys(map: ShardMap, next: ShardMap): string[] {
  const [before, after] = [listedKeys(map), listedKeys(next)];
  return (["own", "salted"] as const).flatMap((kind) => {
    const kept = new Set(after[kind]);
    return before[kind].filter((key) => !kept.has(key));
  });
}

/** Those of the keys that have a row on any node. */
async function findUsedKeys(keyspace: RowsKeyspace, { shards }: ShardMap, keys: string[], fleet: Fleet) {
  if (keys.length === 0) return [];
  const reads = [...new Set(shards.map(({ node }) => node))].map(async (node) =>
    atLength(await fleet.nodes.address(node), async (client) => {
      const { tables } = await readSharding(client, keyspace);
      // A child row has its parent's key, unless its foreign key is NULL.
      const used = keysSql(
        tables.filter(keys.includes("") ? isSharded : isKeyed),
        (key) => `${key} in (select unnest($1::text[]))`,
      );
      return rows<{ key: string }>(client, `select distinct key from (${used}) keys`, [keys]);
    }),
  );
  return [...new Set((await Promise.all(reads)).flat().map(({ key }) => key))];
}

/** The changes that bring back keys which got a row while `change` was taking them out of `map`. */
function restoring(map: ShardMap, change: RuleChange, used: string[]): RuleChange[] {
  if (used.length === 0) return [];
  if (change.kind === "salt" || change.kind === "unsalt") {
    const key = canonicalText(change.key, keyTypesOf(map.layout));
    const { salts = [] } = keyedRouting(map.routing);
    return salts.filter((salt) => salt.key === key).map((salt) => ({ kind: "salt", ...salt }));
  }
  const byShard = Map.groupBy(used, (key) => shardOf(map.routing, key));
  return [...byShard].map(([shard, keys]) => ({ kind: "add-keys", shard, keys }));
}

function keyInUse(keys: string[]): ReshardError {
  const some = keys.slice(0, 5).map((key) => JSON.stringify(key));
  return new ReshardError(
    "key-in-use",
    `These keys have rows, and stay in the routing: ${some.join(", ")}${keys.length > 5 ? ", …" : ""}`,
  );
}

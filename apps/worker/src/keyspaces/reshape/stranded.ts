import type { Control } from "@reshard/control";
import { findUsedKeys, readSharding } from "@reshard/layouts";
import { atLength } from "@reshard/node";
import {
  canonicalText,
  directoryEntries,
  keyedRouting,
  keyTypesOf,
  ReshardError,
  type RuleChange,
  type ShardMap,
  shardOf,
  subKeys,
} from "@reshard/shardmap";

/** The keys whose rows a client finds only because the rule lists them. */
function listedKeys({ routing }: ShardMap): { own: string[]; salted: string[] } {
  const closed = routing.kind === "directory" && routing.default === undefined;
  return {
    own: closed ? directoryEntries(routing).map(([key]) => key) : [],
    salted: (keyedRouting(routing).salts ?? []).flatMap(subKeys),
  };
}

/** The keys whose rows no client would find after the change. */
export function abandonedKeys(map: ShardMap, next: ShardMap): string[] {
  const [before, after] = [listedKeys(map), listedKeys(next)];
  return (["own", "salted"] as const).flatMap((kind) => {
    const kept = new Set(after[kind]);
    return before[kind].filter((key) => !kept.has(key));
  });
}

/** Those of the keys that have rows. */
export async function findStranded(control: Control, map: ShardMap, keys: string[]): Promise<string[]> {
  const { keyspace: name, layout, routing, shards } = map;
  if (keys.length === 0 || layout.kind !== "rows") return [];
  const looks = [...new Set(shards.map(({ node }) => node))].map(async (node) =>
    atLength(await control.nodeAddress(node), async (client) =>
      findUsedKeys(client, await readSharding(client, { name, layout, routing }), keys),
    ),
  );
  return [...new Set((await Promise.all(looks)).flat())];
}

/** The changes that bring back keys which got a row while `change` was taking them out of `map`. */
export function restoring(map: ShardMap, change: RuleChange, stranded: string[]): RuleChange[] {
  if (stranded.length === 0) return [];
  if (change.kind === "salt" || change.kind === "unsalt") {
    const key = canonicalText(change.key, keyTypesOf(map.layout));
    const { salts = [] } = keyedRouting(map.routing);
    return salts.filter((salt) => salt.key === key).map((salt) => ({ kind: "salt", ...salt }));
  }
  const byShard = Map.groupBy(stranded, (key) => shardOf(map.routing, key));
  return [...byShard].map(([shard, keys]) => ({ kind: "add-keys", shard, keys }));
}

export function keyInUse(keys: string[]): ReshardError {
  const some = keys.slice(0, 5).map((key) => JSON.stringify(key));
  return new ReshardError(
    "key-in-use",
    `These keys have rows, and stay in the routing: ${some.join(", ")}${keys.length > 5 ? ", …" : ""}`,
    "Delete their rows, or give the rows another key, and ask again.",
  );
}

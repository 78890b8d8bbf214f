import { hasCode, keyTypesOf, ReshardError, type ShardMap, shardOf } from "@reshard/shardmap";
import { sum } from "@reshard/units";
import { readText } from "./text.ts";

export type Spread = ReturnType<typeof spreadOf>;
export type Sample = Awaited<ReturnType<typeof routeSample>>;

const UNROUTED = -1;
const MAX_MB = 256;
const EXAMPLES = 5;

/** One key on each line. Blank lines and the spaces around a key are skipped, and a key that is listed twice counts twice. */
async function readKeys(file: string): Promise<string[]> {
  const invalid = (why: string) =>
    new ReshardError("invalid-file", `Cannot read ${file}: ${why}`, "Give one key on each line, in UTF-8.");
  const text = await readText(file, MAX_MB).catch((error) => Promise.reject(invalid(error.message)));
  const keys = text.split(/[\r\n]+/).flatMap((line) => line.trim() || []);
  if (keys.length === 0) throw invalid("it has no keys");
  return keys;
}

function route({ routing, layout }: ShardMap, keys: string[]): Int32Array {
  const types = keyTypesOf(layout);
  return Int32Array.from(keys, (key) => {
    try {
      return shardOf(routing, key, types);
    } catch (error) {
      if (hasCode(error, "unknown-key")) return UNROUTED;
      throw error;
    }
  });
}

function spreadOf(map: ShardMap, keys: string[], routed: Int32Array) {
  const shards = map.shards.map(({ id, node }) => ({ shard: id, node, keys: 0 }));
  for (const id of routed) {
    const shard = shards[id];
    if (shard) shard.keys++;
  }
  const nodes = [...Map.groupBy(shards, ({ node }) => node)].map(([node, own]) => ({
    node,
    shards: own.length,
    keys: sum(own, ({ keys }) => keys),
  }));
  const unrouted = keys.filter((_, i) => routed[i] === UNROUTED);
  return { nodes, shards, unrouted: { keys: unrouted.length, examples: unrouted.slice(0, EXAMPLES) } };
}

/** How the keys in a file spread over a map and, given another map, how many would go from node to node. */
export async function routeSample(file: string, map: ShardMap, other?: ShardMap) {
  const keys = await readKeys(file);
  const before = route(map, keys);
  const sample = { keys: keys.length, spread: spreadOf(map, keys, before) };
  if (!other) return { ...sample, other: null };

  const after = route(other, keys);
  const moves = new Map<string, { from: string; to: string; keys: number }>();
  let changeShard = 0;
  for (const [i, shard] of before.entries()) {
    const [old, next] = [map.shards[shard], other.shards[after[i] as number]];
    if (!old || !next) continue;
    if (old.id !== next.id) changeShard++;
    if (old.node === next.node) continue;
    const way = JSON.stringify([old.node, next.node]);
    moves.set(way, { from: old.node, to: next.node, keys: (moves.get(way)?.keys ?? 0) + 1 });
  }
  const ways = [...moves.values()].sort((a, b) => b.keys - a.keys);
  const changeNode = sum(ways, ({ keys }) => keys);
  return { ...sample, other: { spread: spreadOf(other, keys, after), changeShard, changeNode, moves: ways } };
}

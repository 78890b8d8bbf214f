import { keyTypesOf, type ShardKey, type ShardMap, shardOf } from "@reshard/shardmap";

type Placement = ShardMap["shards"][number];

/**
 * What the router knows of where shards are, from maps and from nodes' refusals. News is judged per
 * shard by epoch, never by the map's version: a control database restored from a backup serves old maps.
 */
export class Directory {
  #map: ShardMap;
  readonly #placements = new Map<number, Placement>();
  readonly #addresses = new Map<string, string>();

  constructor(map: ShardMap) {
    this.#map = map;
    this.update(map);
  }

  get version(): number {
    return this.#map.version;
  }

  get layout(): ShardMap["layout"] {
    return this.#map.layout;
  }

  update(map: ShardMap): void {
    this.#map = map;
    // A node that the map no longer lists is kept, as it may own a shard at a higher epoch.
    for (const { name, address } of map.nodes) this.#addresses.set(name, address);
    for (const placement of map.shards) this.learn(placement);
  }

  learn(placement: Placement): void {
    const epoch = this.#placements.get(placement.id)?.epoch ?? 0;
    if (placement.epoch >= epoch) this.#placements.set(placement.id, placement);
  }

  locate(key: ShardKey): Placement {
    // validateMap has shown that every shard is placed.
    return this.#placements.get(shardOf(this.#map.routing, key, keyTypesOf(this.#map.layout))) as Placement;
  }

  addressOf(node: string): string | undefined {
    return this.#addresses.get(node);
  }

  snapshot(): ShardMap {
    const shards = this.#map.shards.map((listed) => {
      const known = this.#placements.get(listed.id);
      return known && this.#addresses.has(known.node) ? known : listed;
    });
    const nodes = [...this.#addresses].map(([name, address]) => ({ name, address }));
    return structuredClone({ ...this.#map, shards, nodes });
  }
}

import type { ShardMap } from "@reshard/shardmap";

export type Placement = ShardMap["shards"][number];

const generationOf = (map: ShardMap) => map.generation ?? 1;

/**
 * What the router knows of where shards are, from maps and from nodes' refusals. It never goes back: not
 * a generation, not a version, and within a generation not a shard's epoch.
 */
export class Topology {
  #map: ShardMap;
  #served: ShardMap;
  readonly #placements = new Map<number, Placement>();
  readonly #addresses = new Map<string, string>();

  constructor(map: ShardMap) {
    this.#map = this.#served = map;
    this.update(map);
  }

  /** The newest map. Its placements may be older than `placementOf`'s. */
  get map(): ShardMap {
    return this.#map;
  }

  get generation(): number {
    return generationOf(this.#map);
  }

  /** The version that the orchestrator last served, which is below the map's once a control database is restored from a backup. */
  get servedVersion(): number {
    return this.#served.version;
  }

  update(map: ShardMap): void {
    const ahead = generationOf(map) - this.generation;
    const isNewest = ahead > 0 || (ahead === 0 && map.version >= this.#map.version);
    const before = map.version > this.#served.version ? this.#served : map;
    const earlier = new Map(before.nodes.map(({ name, address }) => [name, address]));
    // A node that the map no longer lists is kept, as it may own a shard at a higher epoch. From a restored
    // control database, whose versions are lower, only addresses that changed after the restore are taken.
    for (const { name, address } of map.nodes)
      if (isNewest || !this.#addresses.has(name) || earlier.get(name) !== address)
        this.#addresses.set(name, address);

    this.#served = map;
    if (isNewest) this.#map = { ...map, version: Math.max(map.version, this.#map.version) };
    if (ahead > 0) this.#placements.clear();
    for (const placement of map.shards) this.learn(placement, generationOf(map));
  }

  learn(placement: Placement, generation: number): void {
    const epoch = this.#placements.get(placement.id)?.epoch ?? 0;
    if (generation === this.generation && placement.epoch >= epoch)
      this.#placements.set(placement.id, placement);
  }

  placementOf(shard: number): Placement | undefined {
    return this.#placements.get(shard);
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

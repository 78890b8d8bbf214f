import {
  canonicalText,
  keyTypesOf,
  ReshardError,
  type ShardKey,
  type ShardMap,
  schemaOf,
  shardOf,
  subKeys,
} from "@reshard/shardmap";
import type { Directory, Placement } from "./directory.ts";
import type { RouterOptions } from "./options.ts";
import type { Target } from "./target.ts";

/** A shard by its number, which means the same keys only within one generation: by default the router's. */
export interface ShardNumber {
  shard: number;
  generation?: number;
}

export type Address = ShardKey | ShardNumber;

const isShardNumber = (address: Address): address is ShardNumber =>
  typeof address === "object" && address !== null && "shard" in address;

/** Turns what a call names into where it should go now. */
export class Locator {
  readonly #directory: Directory;
  readonly #external: RouterOptions["shardOf"];
  readonly #targets = new WeakMap<Placement, Target & { shard: number }>();

  constructor(directory: Directory, external: RouterOptions["shardOf"]) {
    const { keyspace, routing } = directory.map;
    if (external && routing.kind !== "external") {
      throw new ReshardError(
        "invalid-options",
        `shardOf is for external routing, and keyspace ${keyspace} has a ${routing.kind} rule`,
        "Leave shardOf out: nodes enforce the keyspace's own rule.",
      );
    }
    this.#directory = directory;
    this.#external = external;
  }

  /** A key is routed anew for each try. A number is held to the generation of the first. */
  follow(address: Address): () => Target {
    if (!isShardNumber(address)) {
      const first = this.#directory.map;
      return () => {
        if (this.#directory.map !== first) confirmGathered(first, this.#directory.map, address);
        return this.onShard(this.shardOf(address));
      };
    }
    const { shard, generation = this.#directory.generation } = address;
    return () => {
      if (generation === this.#directory.generation) return this.onShard(shard);
      throw new ReshardError(
        "rule-changed",
        `Shard ${shard} was named under generation ${generation} of the routing rule, which is now at ${this.#directory.generation}`,
        "Nothing was committed. The number may mean other keys now, so route by key.",
      );
    };
  }

  shardOf(key: ShardKey): number {
    const { routing, layout } = this.#directory.map;
    return this.#external ? this.#external(key) : shardOf(routing, key, keyTypesOf(layout));
  }

  onShard(shard: number): Target & { shard: number } {
    const { map, generation } = this.#directory;
    const { keyspace, layout } = map;
    const placement = this.#directory.placementOf(shard);
    if (!placement) {
      throw new ReshardError(
        "unknown-shard",
        `Keyspace ${keyspace} has no shard ${typeof shard === "number" ? shard : `given as a ${typeof shard}`}`,
        `Name a shard by a number from 0 to ${map.shards.length - 1}.`,
      );
    }
    const known = this.#targets.get(placement);
    if (known) return known;
    const schema = layout.kind === "schemas" ? schemaOf(layout, shard) : null;
    const target = { keyspace, generation, shard, schema, node: placement.node, epoch: placement.epoch };
    this.#targets.set(placement, target);
    return target;
  }

  atHome(): Target {
    const { map, generation } = this.#directory;
    const { keyspace, layout } = map;
    if (layout.kind === "rows" && layout.home)
      return { keyspace, generation, shard: null, schema: null, node: layout.home, epoch: 0 };
    const hint = "Only a keyspace of the rows layout has one. Use transaction with a key.";
    throw new ReshardError("no-home", `Keyspace ${keyspace} has no home node`, hint);
  }
}

/** A row written under a sub-key that the rule has dropped would be found by no read. */
function confirmGathered(before: ShardMap, now: ShardMap, key: ShardKey): void {
  const isSubKey = ({ routing, layout }: ShardMap) => {
    if (routing.kind === "external" || !routing.salts?.length) return false;
    const text = canonicalText(key, keyTypesOf(layout));
    return routing.salts.some((salt) => text.startsWith(salt.key) && subKeys(salt).includes(text));
  };
  if (!isSubKey(before) || isSubKey(now)) return;
  const hint = "Nothing was committed. Ask keyForWrite for another.";
  throw new ReshardError("rule-changed", "The key is no longer a sub-key of a salted key", hint);
}

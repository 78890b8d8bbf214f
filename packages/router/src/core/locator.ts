import {
  canonicalText,
  type KeyType,
  keyTypesOf,
  microsOf,
  ReshardError,
  type ShardKey,
  type ShardMap,
  shardOf,
  subKeys,
  timeText,
  traitsOf,
} from "@reshard/shardmap";
import type { CoreOptions } from "./options.ts";
import type { Placement, Topology } from "./topology.ts";

/** Where one try runs. */
export interface Target {
  keyspace: string;
  /** Null for a transaction on the home node, which is on no shard. */
  shard: number | null;
  /** Null in the `rows` layout. */
  schema: string | null;
  node: string;
  epoch: number;
  generation: number;
}

export const subjectOf = ({ shard }: Target): string => (shard === null ? "the home" : `shard ${shard}`);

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
  readonly #topology: Topology;
  readonly #external: CoreOptions["shardOf"];
  readonly #targets = new WeakMap<Placement, Target & { shard: number }>();

  constructor(topology: Topology, external: CoreOptions["shardOf"]) {
    const { keyspace, routing } = topology.map;
    if (external && routing.kind !== "external") {
      throw new ReshardError(
        "invalid-options",
        `shardOf is for external routing, and keyspace ${keyspace} has a ${routing.kind} rule`,
        "Leave shardOf out: nodes enforce the keyspace's own rule.",
      );
    }
    this.#topology = topology;
    this.#external = external;
  }

  /** A key is routed anew for each try. A number is held to the generation of the first. */
  follow(address: Address): () => Target {
    if (!isShardNumber(address)) {
      const first = this.#topology.map;
      return () => {
        if (this.#topology.map !== first) refuseDroppedSubKey(first, this.#topology.map, address);
        return this.onShard(this.shardOf(address));
      };
    }
    const { shard, generation = this.#topology.generation } = address;
    return () => {
      if (generation === this.#topology.generation) return this.onShard(shard);
      throw new ReshardError(
        "rule-changed",
        `Shard ${shard} was named under generation ${generation} of the routing rule, which is now at ${this.#topology.generation}`,
      );
    };
  }

  shardOf(key: ShardKey): number {
    const { routing, layout } = this.#topology.map;
    return this.#external ? this.#external(key) : shardOf(routing, key, keyTypesOf(layout));
  }

  onShard(shard: number): Target & { shard: number } {
    const { map, generation } = this.#topology;
    const { keyspace, layout } = map;
    const placement = this.#topology.placementOf(shard);
    if (!placement) {
      throw new ReshardError(
        "unknown-shard",
        `Keyspace ${keyspace} has no shard ${typeof shard === "number" ? shard : `given as a ${typeof shard}`}`,
        `Name a shard by a number from 0 to ${map.shards.length - 1}.`,
      );
    }
    const known = this.#targets.get(placement);
    if (known) return known;
    const schema = traitsOf(layout).schemaOf(shard);
    const target = { keyspace, generation, shard, schema, node: placement.node, epoch: placement.epoch };
    this.#targets.set(placement, target);
    return target;
  }

  atHome(): Target {
    const { map, generation } = this.#topology;
    const { keyspace, layout } = map;
    const { home } = traitsOf(layout);
    if (home) return { keyspace, generation, shard: null, schema: null, node: home, epoch: 0 };
    const hint = "Only a keyspace of the rows layout has one. Use transaction with a key.";
    throw new ReshardError("no-home", `Keyspace ${keyspace} has no home node`, hint);
  }
}

/** A row written under a sub-key that the rule has dropped would be found by no read. */
function refuseDroppedSubKey(before: ShardMap, now: ShardMap, key: ShardKey): void {
  const isSubKey = ({ routing, layout }: ShardMap) => {
    if (routing.kind === "external" || !routing.salts?.length) return false;
    const text = canonicalText(key, keyTypesOf(layout));
    return routing.salts.some((salt) => text.startsWith(salt.key) && subKeys(salt).includes(text));
  };
  if (!isSubKey(before) || isSubKey(now)) return;
  const hint = "Nothing was committed. Ask keyForWrite for another.";
  throw new ReshardError("rule-changed", "The key is no longer a sub-key of a salted key", hint);
}

/** A text for each of a key's columns, which PostgreSQL reads as its value and which routes as the key does. */
export function keyParts(key: ShardKey, types: readonly KeyType[] | undefined): string[] {
  const parts: readonly unknown[] = Array.isArray(key) ? key : [key];
  if (types && parts.length !== types.length) {
    const message = `The shard key has ${parts.length} parts, and the keyspace's has ${types.length}`;
    throw new ReshardError("invalid-key", message, "Pass a compound key as a list.");
  }
  return parts.map((part, i) => {
    if (part instanceof Date) return part.toISOString();
    const text = canonicalText([part] as ShardKey, types?.slice(i, i + 1));
    // A time's canonical text is a count of seconds. Only in UTC does every session and column read it as the rule does.
    const micros = types?.[i] === "time" ? microsOf(text) : undefined;
    return micros === undefined ? text : timeText(micros);
  });
}

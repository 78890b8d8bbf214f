import { isDeepStrictEqual } from "node:util";
import { shardOf } from "@reshard/shardmap";
import { type Bank, until } from "@reshard/testkit";
import { insist, readMap } from "./ask.ts";
import type { Dice } from "./dice.ts";
import { BANK_SHARDS, MOVING_SHARDS } from "./sizes.ts";

const MOST_SHARDS = 12;
const PATH = "/keyspaces/bank";

/** Changes of the bank's routing rule, and the rule that they must add up to. */
export interface Rules {
  setUp(): Promise<void>;
  change(dice: Dice): Promise<void>;
  /** The numbers, under the present rule, of the shards that the operator moves. */
  readonly moving: number[];
  judge(): Promise<string[]>;
}

const compare = (what: string, found: unknown, wanted: unknown) =>
  isDeepStrictEqual(found, wanted)
    ? []
    : [`rule: ${what} is ${JSON.stringify(found)} and should be ${JSON.stringify(wanted)}`];

/** In `schemas` only a directory can change: it gets new keys, also during a move. */
export class DirectoryRules implements Rules {
  readonly moving = MOVING_SHARDS;
  readonly #bank: Bank;
  readonly #keys: string[][];

  constructor(bank: Bank) {
    this.#bank = bank;
    this.#keys = bank.shards.map(({ key }) => [key]);
  }

  /** The bank comes with a hash rule. */
  async setUp(): Promise<void> {
    const { fleet } = this.#bank;
    const { layout } = await readMap(fleet);
    await fleet.must("DELETE", PATH);
    const routing = { kind: "directory", keys: this.#keys };
    await fleet.must("POST", "/keyspaces", { name: "bank", layout, routing });
  }

  async change(dice: Dice): Promise<void> {
    const [shard, key] = [dice.pick(MOVING_SHARDS), `newcomer-${this.#keys.flat().length}`];
    const body = { kind: "add-keys", shard, keys: [key] };
    await insist(this.#bank.fleet, "POST", `${PATH}/routing`, { body });
    this.#keys[shard].push(key);
  }

  async judge(): Promise<string[]> {
    const { routing } = await readMap(this.#bank.fleet);
    const sorted = (keys: (string | string[])[]) => keys.map((own) => [own].flat().sort());
    return compare("the map's directory", sorted(routing.keys), sorted(this.#keys));
  }
}

/**
 * In `rows` the shards are doubled and halved, and the tenants are pinned and merged back, between moves.
 * What comes of a moving shard moves with it, so a tenant's node is always that of its first shard.
 */
export class HashRules implements Rules {
  readonly #bank: Bank;
  #shards = BANK_SHARDS;
  #pins: string[] = [];
  #generation = 1;

  constructor(bank: Bank) {
    this.#bank = bank;
  }

  async setUp(): Promise<void> {}

  get moving(): number[] {
    const hashed = Array.from({ length: this.#shards }, (_, id) => id);
    return [...hashed, ...this.#pins.map((key) => this.#hashedShard(key))].flatMap((origin, id) =>
      MOVING_SHARDS.includes(origin % BANK_SHARDS) ? id : [],
    );
  }

  async change(dice: Dice): Promise<void> {
    const { fleet, shards } = this.#bank;
    const { key } = dice.pick(shards);
    const [count, pins] = [this.#shards, this.#pins];
    const choices = [
      count < MOST_SHARDS && { body: { kind: "double" }, count: count * 2, pins },
      count > BANK_SHARDS && { body: { kind: "halve" }, count: count / 2, pins },
      pins.includes(key)
        ? {
            body: { kind: "merge", shards: [this.#hashedShard(key), this.#shardOf(key)] },
            count,
            pins: pins.filter((pin) => pin !== key),
          }
        : { body: { kind: "pin", key }, count, pins: [...pins, key] },
    ];
    const next = dice.pick(choices.filter((choice) => choice !== false));
    await insist(fleet, "POST", `${PATH}/routing?generation=${this.#generation}`, {
      body: next.body,
      transient: ["routing-changing", "node-unreachable", "node-error", "interrupted", "lock-timeout"],
    });
    [this.#shards, this.#pins] = [next.count, next.pins];
    this.#generation++;
    await until(async () => !(await insist(fleet, "GET", PATH)).changing, { what: "the change to end" });
  }

  /** The map has the rule, and each tenant's node has it too and owns the tenant. */
  async judge(): Promise<string[]> {
    const { fleet, shards } = this.#bank;
    const { routing, generation = 1, shards: places } = await readMap(fleet);
    const problems = compare(
      "the map's generation, shards and pins",
      [generation, routing.shards, routing.pins ?? []],
      [this.#generation, this.#shards, this.#pins],
    );
    for (const { id, key } of shards) {
      const { node } = places[id];
      const [found] = await fleet
        .node(node)
        .query("select reshard.shard_of('bank', $1) as shard, reshard.owns('bank', $1::text) as owned", [
          key,
        ]);
      problems.push(...compare(`${key} on ${node}`, found, { shard: this.#shardOf(key), owned: true }));
    }
    return problems;
  }

  #hashedShard(key: string): number {
    return shardOf({ kind: "hash", hash: "murmur3", shards: this.#shards }, key);
  }

  #shardOf(key: string): number {
    return this.#pins.includes(key) ? this.#shards + this.#pins.indexOf(key) : this.#hashedShard(key);
  }
}

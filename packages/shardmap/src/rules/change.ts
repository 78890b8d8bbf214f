import { ReshardError, refuse } from "../error.ts";
import { canonicalText } from "../key.ts";
import { keyTypesOf, type Layout, type SchemasLayout, traitsOf } from "../layout.ts";
import type { ShardMap } from "../map.ts";
import { shardCount, shardOf } from "../routing.ts";
import { validateLayout } from "../validate.ts";
import type { RuleChange } from "./change-request.ts";
import { baseCount, baseLookup, keyed, typesOf } from "./lookup.ts";
import { addKeys, removeKeys, salt } from "./revise-keys.ts";
import { addMember, merge, scale, split } from "./revise-shards.ts";
import { cannot, type Revision, unchanged } from "./revision.ts";
import type { KeyedRouting } from "./schema.ts";

/** The groups of shards that must each be on one node before the change, as it moves no row. */
export function siblingsOf(map: ShardMap, change: RuleChange): number[][] {
  return revise(map, change).sources.filter((from) => from.length > 1);
}

/** The next map. Every key stays on its node, and each shard whose keys differ gets an epoch that none has had. */
export function applyChange(map: ShardMap, change: RuleChange): ShardMap {
  const { routing, layout, sources } = revise(map, change);
  const nodeOf = new Map(map.shards.map(({ id, node }) => [id, node]));
  const epochOf = new Map(map.shards.map(({ id, epoch }) => [id, epoch]));
  const fresh = Math.max(...epochOf.values()) + 1;
  const gave = new Set(sources.flatMap((from, id) => from.filter((source) => source !== id)));
  const shards = sources.map((from, id) => {
    const nodes = from.map((source) => nodeOf.get(source) as string);
    if (change.kind === "add-shard" && id === baseCount(routing) - 1) nodes.push(change.node);
    const node = nodes[0] as string;
    if (nodes.some((other) => other !== node)) {
      throw new ReshardError(
        "shards-apart",
        `The change would make one shard of keys on ${[...new Set(nodes)].join(" and ")}`,
        `A change of rule moves no row. First move shards ${from.join(", ")} to ${nodes.at(-1)}.`,
      );
    }
    const same = from.length === 1 && from[0] === id && !gave.has(id);
    return { id, node, epoch: same ? (epochOf.get(id) as number) : fresh };
  });
  // Where only routers apply the rule, a change gives no key another shard, so an older map stays right.
  const generation = traitsOf(layout).nodesApplyRule ? { generation: (map.generation ?? 1) + 1 } : {};
  return { ...map, version: map.version + 1, ...generation, layout, routing, shards };
}

function revise(map: ShardMap, change: RuleChange): Revision & { layout: Layout } {
  const before = keyed(map.routing);
  const layout = layoutAfter(map.layout, before, change);
  const types = typesOf(before, keyTypesOf(layout));
  const revision = reviseRule(before, change, (key) => canonicalText(key, types));
  refuse(validateLayout(layout, revision.routing));
  return { ...revision, layout };
}

function reviseRule(routing: KeyedRouting, change: RuleChange, spell: (key: string) => string): Revision {
  const { pins = [] } = routing;
  const first = baseCount(routing);
  const withPins = ({ routing, sources }: Revision) => ({
    routing,
    sources: [...sources, ...unchanged(pins.length, first)],
  });
  switch (change.kind) {
    case "pin": {
      const key = spell(change.key);
      if (pins.includes(key))
        throw cannot(`The key ${JSON.stringify(key)} is pinned already`, "Move its shard.");
      const sources = [...unchanged(first + pins.length), [shardOf(routing, key, ["text"])]];
      return { routing: { ...routing, pins: [...pins, key] }, sources };
    }
    case "merge": {
      const [low, high] = [Math.min(...change.shards), Math.max(...change.shards)];
      if (low === high || high >= shardCount(routing)) {
        throw cannot(
          `Shards ${low} and ${high} cannot be merged`,
          `Give two of 0 to ${shardCount(routing) - 1}.`,
        );
      }
      return high < first ? withPins(merge(routing, low, high)) : unpin(routing, low, high);
    }
    case "split":
      return withPins(split(routing, change.shard, change.at));
    case "double":
    case "halve":
      return withPins(scale(routing, change.kind));
    case "add-member":
      return withPins(addMember(routing, { name: change.name, weight: change.weight ?? 1 }));
    case "add-keys":
      return withPins(addKeys(routing, change.keys.map(spell), change.shard));
    case "add-shard":
      return withPins(addKeys(routing, change.keys.map(spell)));
    case "remove-keys":
      return withPins(removeKeys(routing, change.keys.map(spell)));
    case "salt":
      return withPins(salt(routing, spell(change.key), change.count));
    case "unsalt":
      return withPins(salt(routing, spell(change.key)));
  }
}

function unpin(routing: KeyedRouting, into: number, pinned: number): Revision {
  const { pins = [] } = routing;
  const place = pinned - baseCount(routing);
  const own = baseLookup(routing)(pins[place] as string);
  if (own !== into) {
    throw cannot(
      `Shard ${pinned} holds a pinned key that belongs in shard ${own}`,
      `Merge it with shard ${own}.`,
    );
  }
  return {
    routing: { ...routing, pins: pins.toSpliced(place, 1) },
    sources: unchanged(shardCount(routing)).with(into, [into, pinned]).toSpliced(pinned, 1),
  };
}

function layoutAfter(layout: Layout, routing: KeyedRouting, change: RuleChange): Layout {
  const schema = change.kind === "add-shard" ? change.schema : undefined;
  if (schema && !("names" in layout && layout.names)) {
    throw cannot("The layout has no list of schemas to add to", 'Leave "schema" out.');
  }
  switch (layout.kind) {
    case "schemas":
      return schemasAfter(layout, routing, change);
    case "rows":
      return layout;
  }
}

/** reshard cannot tell which rows of a schema are a key's, so such a keyspace only takes keys that had no shard. */
function schemasAfter(layout: SchemasLayout, routing: KeyedRouting, change: RuleChange): SchemasLayout {
  const adds = change.kind === "add-keys" || (change.kind === "add-shard" && !routing.pins?.length);
  if (!adds || (routing.kind === "directory" && routing.default !== undefined)) {
    throw new ReshardError(
      "routing-fixed",
      `In the schemas layout, ${change.kind} could part a key from its rows`,
      "Such a keyspace takes only add-keys and add-shard, on a directory with no default; add-shard also needs no pins.",
    );
  }
  if (change.kind !== "add-shard" || !layout.names) return layout;
  if (change.schema) return { ...layout, names: [...layout.names, change.schema] };
  throw cannot("The new shard needs a schema", 'Give its name as "schema".');
}

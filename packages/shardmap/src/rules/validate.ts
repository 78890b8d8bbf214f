import { type Finding, ReshardError } from "../error.ts";
import type { ErrorCode } from "../error-codes.ts";
import { canonicalText, KEY_SEPARATOR, type KeyType } from "../key.ts";
import { shardCount, subKeys } from "../routing.ts";
import { baseLookup, directoryEntries, NO_SHARD, pointCount, regionBlocks, typesOf } from "./lookup.ts";
import {
  type KeyedRouting,
  MAX_DIRECTORY_KEYS,
  MAX_RING_POINTS,
  MAX_SHARDS,
  type Routing,
} from "./schema.ts";
import { checkRanges } from "./validate-ranges.ts";

const finding = (code: ErrorCode, object: string, fault: string, hint: string): Finding => ({
  code,
  object,
  message: `In the routing, ${object} ${fault}`,
  hint,
});
const named = (noun: string, name: string) => `${noun} ${JSON.stringify(name)}`;

/** Everything that is wrong with a rule whose shape is right. `keyTypes` are those of the tables' key, if known. */
export function validateRouting(routing: Routing, keyTypes?: readonly KeyType[]): Finding[] {
  if (routing.kind === "external") return [];
  const types = typesOf(routing, keyTypes);
  const { pins = [], salts = [] } = routing;
  const findings = [
    ...atMost(MAX_SHARDS, shardCount(routing), "shards"),
    ...checkRule(routing, types),
    ...checkKeys("pin", pins, types),
    ...checkKeys(
      "salted key",
      salts.map(({ key }) => key),
      types,
    ),
  ];
  return findings.length > 0 ? findings : checkExceptions(routing, types);
}

function checkRule(routing: KeyedRouting, types?: readonly KeyType[]): Finding[] {
  switch (routing.kind) {
    case "hash":
      return [];
    case "ring": {
      const points = routing.members.reduce((sum, { weight }) => sum + pointCount(routing, weight), 0);
      const names = routing.members.map(({ name }) => name);
      return [...atMost(MAX_RING_POINTS, points, "virtual nodes"), ...repeats("member", names)];
    }
    case "range": {
      const [first = "text"] = types ?? [];
      if (first === routing.type || (first === "uuid" && routing.type === "text"))
        return checkRanges(routing);
      const hint = "Give the ranges the type of the key's first column. A uuid takes text ranges.";
      return [
        finding("key-mismatch", named("type", routing.type), `does not fit a key of type ${first}`, hint),
      ];
    }
    case "directory": {
      const keys = directoryEntries(routing).map(([key]) => key);
      const hint = `Give a shard from 0 to ${routing.keys.length - 1}.`;
      return [
        ...atMost(MAX_DIRECTORY_KEYS, keys.length, "keys"),
        ...checkKeys("key", keys, types),
        ...((routing.default ?? 0) < routing.keys.length
          ? []
          : [finding("unknown-shard", `default shard ${routing.default}`, "does not exist", hint)]),
      ];
    }
    case "geo": {
      const prefixes = regionBlocks(routing).flatMap((block) => block.prefixes);
      const hint = "A key's region is read from its text up to the first colon.";
      return [
        ...repeats(
          "region",
          routing.regions.map(({ name }) => name),
        ),
        ...repeats("prefix", prefixes),
        ...prefixes
          .filter((prefix) => prefix.includes(KEY_SEPARATOR))
          .map((prefix) => finding("invalid-key", named("prefix", prefix), "has a colon", hint)),
      ];
    }
  }
}

function atMost(limit: number, count: number, what: string): Finding[] {
  if (count <= limit) return [];
  return [
    finding("routing-too-large", `the number of ${what}`, `is ${count}`, `Keep it to ${limit} at most.`),
  ];
}

function repeats(noun: string, names: string[]): Finding[] {
  const seen = new Set<string>();
  return names
    .filter((name) => seen.size === seen.add(name).size)
    .map((name) => finding("map-overlap", named(noun, name), "is listed twice", "List it once."));
}

/** Keys are compared as text, so another spelling would never match. */
function checkKeys(noun: string, keys: string[], types?: readonly KeyType[]): Finding[] {
  const misspelt = keys.flatMap((key) => {
    const unfit = (hint: string) =>
      finding("invalid-key", named(noun, key), "is not a key's canonical text", hint);
    try {
      const text = canonicalText(key, types);
      return text === key ? [] : unfit(`Write it as ${JSON.stringify(text)}.`);
    } catch (error) {
      if (error instanceof ReshardError) return unfit(`${error.message}.`);
      throw error;
    }
  });
  return [...misspelt, ...repeats(noun, keys)];
}

function checkExceptions(routing: KeyedRouting, types?: readonly KeyType[]): Finding[] {
  const { pins = [], salts = [] } = routing;
  if (salts.length > 0 && types && types.at(-1) !== "text") {
    const hint = "A sub-key is stored in the key's last column, which must be text.";
    return [finding("key-mismatch", "a salt", `does not fit a key of type ${types.at(-1)}`, hint)];
  }
  if (pins.length + salts.length === 0) return [];
  const base = baseLookup(routing);
  const hint = "List it in the directory, or start it with a region's prefix.";
  return [...pins, ...salts.flatMap((salt) => [salt.key, ...subKeys(salt)])]
    .filter((key) => base(key) === NO_SHARD)
    .map((key) => finding("unknown-key", named("key", key), "is pinned or salted, and has no shard", hint));
}

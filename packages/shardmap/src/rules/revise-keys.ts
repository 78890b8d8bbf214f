import { baseCount, directoryEntries } from "./lookup.ts";
import { cannot, entryOf, type Revision, ruleOfKind, unchanged } from "./revision.ts";
import type { KeyedRouting } from "./schema.ts";

/** Lists keys in `shard` of a directory, or else in a new shard. Until now they were in the default shard, or in none. */
export function addKeys(routing: KeyedRouting, added: string[], shard?: number): Revision {
  const rule = ruleOfKind(routing, "Adding keys", "directory");
  const from = rule.default === undefined || rule.default === shard ? [] : [rule.default];
  const sources = unchanged(rule.keys.length);
  if (shard === undefined)
    return { routing: { ...rule, keys: [...rule.keys, added] }, sources: [...sources, from] };
  const keys = [entryOf(rule.keys, shard), added].flat();
  return {
    routing: { ...rule, keys: rule.keys.with(shard, keys) },
    sources: sources.with(shard, [shard, ...from]),
  };
}

export function removeKeys(routing: KeyedRouting, removed: string[]): Revision {
  const rule = ruleOfKind(routing, "remove-keys", "directory");
  const listed = new Map(directoryEntries(rule));
  const donors = removed.map((key) => {
    const shard = listed.get(key);
    if (shard !== undefined) return shard;
    throw cannot(`The key ${JSON.stringify(key)} is not in the directory`, "Leave it out.");
  });
  const gone = new Set(removed);
  const keys = rule.keys.map((own) => [own].flat().filter((key) => !gone.has(key)));
  const sources = unchanged(keys.length);
  if (rule.default !== undefined) sources[rule.default] = [...new Set([rule.default, ...donors])];
  return { routing: { ...rule, keys }, sources };
}

/** A sub-key routes like any other key, so no shard's keys change. */
export function salt(routing: KeyedRouting, key: string, count?: number): Revision {
  const { salts = [] } = routing;
  const others = salts.filter((salted) => salted.key !== key);
  if (count === undefined && others.length === salts.length) {
    throw cannot(
      `The key ${JSON.stringify(key)} is not salted`,
      "See the keyspace's salts with `reshard routing show`.",
    );
  }
  return {
    routing: { ...routing, salts: count === undefined ? others : [...others, { key, count }] },
    sources: unchanged(baseCount(routing)),
  };
}

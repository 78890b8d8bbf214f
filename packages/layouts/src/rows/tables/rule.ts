import { createHash } from "node:crypto";
import { isRuleInUseSql } from "@reshard/node";
import { ident, literal } from "@reshard/postgres";
import {
  baseCount,
  directoryEntries,
  KEY_SEPARATOR,
  type KeyedRouting,
  keyedRouting,
  pinnedKeys,
  type Routing,
  type Rule,
  regionBlocks,
  ringPoints,
  shardCount,
  sortedRanges,
} from "@reshard/shardmap";

// A routing rule as SQL. A key that has no shard gets the number after the last shard, which no node owns. NULL
// stays NULL.

export const digest = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 16);

/**
 * The SQL for the shard of a key's text. Every name is qualified, as the fence runs under the application's
 * search_path.
 */
export function shardOfText(routing: Routing, text: string): string {
  if (!isInline(routing)) return `${ruleFunction(routing).name}(${text})`;
  return `(reshard.${routing.hash}(${text}) operator(pg_catalog.%) ${routing.shards})::pg_catalog.int4`;
}

/** `shardOfText` as an argument for SQL's format(). */
export function ruleTemplate(routing: Routing): string {
  return shardOfText(routing, "?").replace("%", "%%").replace("?", "%s");
}

/** A plain hash is written out where it is used, and saves each row a call. */
export function isInline(routing: Routing): routing is Rule<"hash"> & { pins: [] | undefined } {
  return routing.kind === "hash" && !routing.pins?.length;
}

const functions = new WeakMap<Routing, { name: string; body: string }>();

/**
 * The rule is a constant in its function, so each session parses it once and no snapshot can hide it.
 * The function is named for its body and never replaced: code that is still running keeps its own rule.
 */
function ruleFunction(routing: Routing): { name: string; body: string } {
  let known = functions.get(routing);
  if (!known) {
    const pins = pinnedKeys(routing).map(({ key, shard }): Entry => [key, shard]);
    const ways = [...(pins.length > 0 ? [listed(pins, "key")] : []), baseSql(keyedRouting(routing))];
    const body = `begin return coalesce(${ways}, ${shardCount(routing)}); end`;
    known = { name: ident("reshard", `rule_${digest(body)}`), body };
    functions.set(routing, known);
  }
  return known;
}

/** Makes the function that `shardOfText` calls, if the node lacks it. */
export function ruleSql(routing: Routing): string {
  if (isInline(routing)) return "";
  const { name, body } = ruleFunction(routing);
  return `do ${literal(`begin if to_regprocedure(${literal(`${name}(text)`)}) is null then
    create function ${name}(key text) returns integer language plpgsql immutable strict parallel safe
      set search_path = pg_catalog, pg_temp as ${literal(body)};
    grant execute on function ${name} to public; end if; end`)};`;
}

/** Drops the functions of the rules that no keyspace has, `leaving` aside. */
export function dropRulesSql(leaving = ""): string {
  return `do ${literal(`declare unused regprocedure; begin
    for unused in select oid from pg_proc where pronamespace = 'reshard'::regnamespace and proname ~ '^rule_[0-9a-f]{16}$'
      and not ${isRuleInUseSql("proname", leaving)}
    loop execute format('drop function %s', unused); end loop; end`)};`;
}

type Entry = [key: string, value: number];

/** jsonb finds a key by binary search, and compares bytes whatever the collation. */
function listed(entries: Entry[], key: string): string {
  const pairs = entries.map(([name, value]) => `${JSON.stringify(name)}:${value}`);
  return `(${literal(`{${pairs}}`)}::jsonb ->> ${key})::integer`;
}

const firstPart = (key: string) => `split_part(${key} collate "C", ${literal(KEY_SEPARATOR)}, 1)`;

const bucketOf = (value: string, starts: string, shards: number[]) =>
  `('{${shards}}'::integer[])[width_bucket(${value}, ${starts}) + 1]`;

/** What of a key is compared with the bounds of a range rule: its UTF-8 bytes, its number, or its microseconds. */
export function rangePosition({ type }: Rule<"range">, key: string): string {
  if (type === "text") return `convert_to(${key}, 'UTF8')`;
  const number = `nullif(${firstPart(key)}, '')::numeric${type === "time" ? " * 1000000" : ""}`;
  // greatest() passes over the NULL of an empty key.
  return `least(greatest(${number}, ${-(2n ** 63n)}), ${2n ** 63n - 1n})::bigint`;
}

function baseSql(routing: KeyedRouting): string {
  switch (routing.kind) {
    case "hash":
      return `reshard.${routing.hash}(key) % ${baseCount(routing)}`;
    case "ring": {
      const { points, owners } = ringPoints(routing);
      return bucketOf(`reshard.${routing.hash}(key)`, `'{${points}}'::bigint[]`, owners);
    }
    case "range": {
      const sorted = sortedRanges(routing);
      const bounded = sorted.slice(1);
      const starts =
        routing.type === "text"
          ? `${literal(`{${bounded.map(({ from }) => `"\\\\x${Buffer.from(from ?? "").toString("hex")}"`)}}`)}::bytea[]`
          : `'{${bounded.map(({ start }) => start)}}'::bigint[]`;
      const shards = sorted.map(({ shard }) => shard);
      return bucketOf(rangePosition(routing, "key"), starts, shards);
    }
    case "directory":
      return `${listed(directoryEntries(routing), "key")}, ${routing.default ?? "null"}`;
    case "geo": {
      const ofRegion = (field: "first" | "shards") =>
        listed(
          regionBlocks(routing).flatMap((block) =>
            block.prefixes.map((prefix): Entry => [prefix, block[field]]),
          ),
          firstPart("key"),
        );
      return `${ofRegion("first")} + reshard.${routing.hash}(key) % ${ofRegion("shards")}`;
    }
  }
}

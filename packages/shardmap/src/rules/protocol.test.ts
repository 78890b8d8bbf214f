import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { hashes, textHasher } from "../hashes.ts";
import { shardMapSchema } from "../map.ts";
import { shardOf } from "../routing.ts";
import { validateMap } from "../validate.ts";
import { routingSchema } from "./schema.ts";

const page = readFileSync(new URL("../../../../docs/protocol.md", import.meta.url), "utf8");
const block = (label) => JSON.parse(page.split(`\`\`\`${label}\n`)[1].split("```")[0]);

test("the protocol's hash vectors are what the code gives", () => {
  const vectors = [...page.matchAll(/^\| `(".*")` +\| (\d+) +\| (\d+) +\| (\d+) +\|$/gm)];
  expect(vectors).toHaveLength(10);
  for (const [, json, ...expected] of vectors) {
    const [text, names] = [JSON.parse(json), ["hashtext", "murmur3", "fnv1a"]];
    expect(names.map((name) => String(hashes[name](Buffer.from(text))))).toEqual(expected);
    expect(names.map((name) => String(textHasher(name)(text)))).toEqual(expected);
  }
});

test("the protocol's map is valid, and its rules give the shards that it lists", () => {
  expect(validateMap(shardMapSchema.parse(block("json")))).toEqual([]);
  expect(block("json vectors")).toHaveLength(5);
  for (const [routing, shards] of block("json vectors")) {
    expect(Object.keys(shards).map((key) => shardOf(routingSchema.parse(routing), key))).toEqual(
      Object.values(shards),
    );
  }
});

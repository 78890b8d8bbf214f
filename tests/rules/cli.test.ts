import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, makeScratch } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";

const scratch = makeScratch("rules");
afterAll(() => scratch[Symbol.asyncDispose]());

function file(name: string, content: string | Buffer | object): string {
  const plain = typeof content === "string" || Buffer.isBuffer(content);
  writeFileSync(join(scratch.path, name), plain ? content : JSON.stringify(content));
  return name;
}

/** With no settings, so there is no orchestrator to ask. */
function reshard(...args: string[]) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], {
    cwd: scratch.path,
    env: { NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE },
  });
  return { status, output: `${stdout}${stderr}` };
}

test("map validate passes a sound file, and names each gap, overlap and unknown node of another", () => {
  const yaml = (bound, placement) => `\ufeffname: app\r\nnodes: [pg1, pg2]\r\n\r\nplacement: ${placement}\r
routing: {kind: range, type: time, ranges: [{to: 2027-01-01}, {from: ${bound}}]}\r\n`;
  expect(reshard("map", "validate", file("good.yaml", yaml("2027-01-01", "{pg1: [0], pg2: [1]}")))).toEqual({
    status: 0,
    output: "valid: 2 shards by range (time)\n",
  });
  const { status, output } = reshard(
    "map",
    "validate",
    file("bad.yaml", yaml("2027-02-01", "{pg1: [0], pg9: [0]}")),
  );
  expect(status).toBe(6);
  for (const fault of [
    'from "2027-01-01" to "2027-02-01"',
    "shard 0 is placed twice",
    "unknown node pg9",
    "shard 1 has no node",
  ]) {
    expect(output).toContain(fault);
  }
  const misspelt = file("misspelt.json", { routing: { kind: "hash", shards: 2, pin: ["a"] } });
  expect(reshard("map", "validate", misspelt)).toEqual({
    status: 6,
    output: expect.stringMatching(/at routing.*"pin"/),
  });
});

test("route shows the spread of a file's keys, and what another map would move", () => {
  const keys = file(
    "keys.txt",
    `\ufeff${Array.from({ length: 30_000 }, (_, i) => `tenant:${i} \r\n\r\n`).join("")}`,
  );
  const routing = { kind: "hash", hash: "fnv1a", shards: 1024 };
  const three = file("three.json", { routing, nodes: ["a", "b", "c"] });
  const shards = Array.from({ length: 1024 }, (_, id) => ({ id, node: "abd"[id % 3] }));
  const { status, output } = reshard(
    "route",
    "--keys",
    keys,
    "--map",
    three,
    "--to",
    file("other.json", { routing, shards }),
  );
  expect(status).toBe(0);
  expect(output).toMatch(/^a +342 +9,995 .*\nb +341 +10,145 .*\nc +341 +9,860 /m);
  expect(output).toContain("9,860 keys (32.9%) would change their node, and 0 their shard");
  expect(output).toMatch(/^c +d +9,860$/m);
});

test("route fails on keys that have no shard, and on a file that is not UTF-8", () => {
  const map = file("directory.json", { routing: { kind: "directory", keys: ["acme"] } });
  const { status, output } = reshard(
    "route",
    "--json",
    "--keys",
    file("some.txt", "acme\nglobex"),
    "--map",
    map,
  );
  expect([status, JSON.parse(output).spread.unrouted]).toEqual([6, { keys: 1, examples: ["globex"] }]);
  const wide = file("wide.txt", Buffer.from("acme\n", "utf16le"));
  expect(reshard("route", "--keys", wide, "--map", map)).toEqual({
    status: 2,
    output: expect.stringContaining("UTF-16"),
  });
});

import * as fc from "fast-check";
import { expect, test } from "vitest";
import { skewOf } from "./problem.ts";
import { solve } from "./solve.ts";
import { deliberate, isWithin, timeWindowSchema } from "./timing.ts";

const usual = { threshold: 0.25, patience: 3, cooldownMs: 12 };
const nodes = ["a", "b", "c", "d"].map((name) => ({ name, weight: 1 }));

/** A check each millisecond at 32 shards. Returns when plans ran, and the skew at the end. */
function simulate(restraint, loadAt) {
  const owners = Array.from({ length: 32 }, (_, id) => nodes[id % 4].name);
  const acts = [];
  let [streak, last] = [0, 1];
  for (let now = 0; now < 200; now++) {
    const shards = owners.map((node, id) => ({ id, node, bytes: 1, load: loadAt(id, now) }));
    const next = [...owners];
    for (const { shards: moved, to } of solve({ nodes, shards, by: "load", tolerance: 0.1 }).moves)
      for (const id of moved) next[id] = to;
    const [before, after] = [owners, next].map((placed) =>
      skewOf(
        nodes.map(({ name }) => ({
          weight: 1,
          amount: shards.reduce((sum, { id, load }) => sum + (placed[id] === name ? load : 0), 0),
        })),
      ),
    );
    const quietMs = now - (acts.at(-1) ?? Number.NEGATIVE_INFINITY);
    const outcome = deliberate(restraint, streak, { skew: { before, after }, need: null, quietMs });
    [streak, last] = [outcome.streak, before];
    if (outcome.act) acts.push(now) && Object.assign(owners, next);
  }
  return { acts, skew: last };
}

test("a persistent skew under noisy figures is removed by one plan", async () => {
  const noise = await fc.sample(fc.integer({ min: 85, max: 115 }), {
    seed: 1,
    numRuns: 32 * 200,
    unbiased: true,
  });
  const loadAt = (id, now) => (id % 4 === 0 ? 4 : 1) * noise[now * 32 + id];
  const { acts, skew } = simulate(usual, loadAt);
  expect(acts).toEqual([2]);
  expect(skew).toBeLessThan(1.25);
  expect(simulate({ threshold: 0, patience: 1, cooldownMs: 0 }, loadAt).acts.length).toBeGreaterThan(5);
});

test("bursts that pass before its patience does move nothing", () => {
  expect(simulate(usual, (id, now) => (now % 3 !== 0 && id % 4 === now % 4 ? 20 : 1)).acts).toEqual([]);
});

test("a hot spot that keeps wandering is followed no faster than the cooldown allows", () => {
  const { acts } = simulate(usual, (id, now) =>
    Math.floor(id / 4) < 4 && id % 4 === Math.floor(now / 5) % 4 ? 20 : 1,
  );
  expect(acts.length).toBeGreaterThan(1);
  for (const [i, at] of acts.slice(1).entries()) expect(at - acts[i]).toBeGreaterThanOrEqual(12 + 2);
});

test("one shard that no move can help is left where it is", () => {
  expect(simulate(usual, (id) => (id === 0 ? 10_000 : 1)).acts).toEqual([]);
});

test("a window follows its zone's clock, and may pass midnight", () => {
  const night = timeWindowSchema.parse({ from: "23:00", to: "02:00", timeZone: "Europe/Oslo" });
  const open = (time) => isWithin(night, new Date(time));
  expect(
    ["2025-01-10T21:59Z", "2025-01-10T22:00Z", "2025-01-10T23:30Z", "2025-01-11T01:00Z"].map(open),
  ).toEqual([false, true, true, false]);
  expect(open("2025-07-10T21:00Z")).toBe(true);
  expect(timeWindowSchema.safeParse({ ...night, timeZone: "Nowhere/Much" }).success).toBe(false);
});

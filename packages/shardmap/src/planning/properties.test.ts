import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MEASURES } from "./problem.ts";
import { solve } from "./solve.ts";

const regions = fc.constantFrom(undefined, undefined, "eu", "us");
const rarely = (arbitrary) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });

function problems(node, shard) {
  const nodes = fc.array(fc.record({ weight: fc.constantFrom(0, 0.5, 1, 1, 2, 5), ...node }), {
    minLength: 1,
    maxLength: 8,
  });
  const figures = { on: fc.nat(7), bytes: fc.nat(1000), load: fc.nat(100) };
  const shards = fc.array(fc.record({ ...figures, ...shard }), { maxLength: 120, size: "max" });
  return fc.tuple(nodes, shards, fc.constantFrom(...MEASURES)).map(([nodes, shards, by]) => ({
    nodes: nodes.map((found, i) => ({ name: `n${i}`, ...found })),
    shards: shards.map(({ on, ...found }, id) => ({ id, node: `n${on % nodes.length}`, ...found })),
    by,
    tolerance: by === "count" ? 0 : 0.1,
  }));
}

const constraints = [
  { region: regions, closed: rarely(fc.constant(true)) },
  { region: regions, must: rarely(fc.constantFrom("stay", "leave")) },
];
const limit = rarely(fc.record({ bytes: fc.nat(20_000), load: fc.nat(2000) }));

const holds = (arbitrary, check) => fc.assert(fc.property(arbitrary, check), { seed: 7, numRuns: 300 });

function after({ shards }, { moves }) {
  const targets = new Map(moves.flatMap((move) => move.shards.map((id) => [id, move.to])));
  return shards.map((shard) => ({ ...shard, node: targets.get(shard.id) ?? shard.node }));
}
const sum = (shards, node, field) =>
  shards.reduce((total, shard) => total + (shard.node === node ? (shard[field] ?? 1) : 0), 0);

test("no plan breaks a pin, a region, a dedicated node, a weight of 0 or a limit", async () => {
  await holds(problems({ ...constraints[0], limit }, constraints[1]), (problem) => {
    const solution = solve(problem);
    const node = (name) => problem.nodes.find((found) => found.name === name);
    const moved = solution.moves.flatMap(({ shards }) => shards);
    expect(new Set(moved).size).toBe(moved.length);
    expect(new Set(solution.moves.map(({ from, to }) => from + to)).size).toBe(solution.moves.length);
    const placed = after(problem, solution);
    for (const { shards, from, to } of solution.moves) {
      expect(node(to).weight > 0 && !node(to).closed && to !== from).toBe(true);
      for (const shard of shards.map((id) => problem.shards[id])) {
        expect(shard.node).toBe(from);
        expect(shard.must).not.toBe("stay");
        expect(!node(from).closed || shard.must === "leave").toBe(true);
        expect([undefined, node(to).region]).toContain(shard.region);
      }
      for (const [field, most] of Object.entries((solution.stranded.length === 0 && node(to).limit) || {}))
        expect(sum(placed, to, field)).toBeLessThanOrEqual(most);
    }
    for (const shard of problem.shards.filter(
      ({ id }) => !moved.includes(id) && !solution.stranded.includes(id),
    )) {
      const { closed, weight, region } = node(shard.node);
      expect(shard.must).not.toBe("leave");
      if (!closed && !shard.must) expect(weight > 0 && [undefined, region].includes(shard.region)).toBe(true);
    }
  });
});

test("after a plan, another finds nothing to do", async () => {
  await holds(problems(constraints[0], { region: regions, must: rarely(fc.constant("stay")) }), (problem) => {
    expect(solve({ ...problem, shards: after(problem, solve(problem)) }).moves).toEqual([]);
  });
});

test("by count, each node ends next to its weight's share, and only gives or only takes", async () => {
  await holds(problems({}, {}), (drawn) => {
    const problem = { ...drawn, by: "count", tolerance: 0 };
    const weights = problem.nodes.reduce((total, { weight }) => total + weight, 0);
    fc.pre(weights > 0);
    const solution = solve(problem);
    for (const { name, weight } of problem.nodes) {
      const share = (problem.shards.length * weight) / weights;
      // Rounding the small nodes to the nearest shard can leave a big one a little more than one off.
      expect(Math.abs(sum(after(problem, solution), name, "count") - share)).toBeLessThan(
        Math.max(1, share / 10),
      );
    }
    const givers = solution.moves.map(({ from }) => from);
    expect(solution.moves.filter(({ to }) => givers.includes(to))).toEqual([]);
  });
});

test("by bytes, no node ends further above another than the tolerance and a shard each", async () => {
  await holds(problems({}, {}), (drawn) => {
    const problem = { ...drawn, by: "bytes", tolerance: 0.1 };
    const placed = after(problem, solve(problem));
    const open = problem.nodes.filter(({ weight }) => weight > 0);
    const level = ({ name, weight }, more = 0) => (sum(placed, name, "bytes") + more) / weight;
    for (const high of open)
      for (const low of open) expect(level(high, -1000)).toBeLessThanOrEqual(level(low, 1000) * 1.1);
  });
});

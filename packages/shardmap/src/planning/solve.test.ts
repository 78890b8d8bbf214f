import { describe, expect, test } from "vitest";
import { solve } from "./solve.ts";

const fleet = (count, more = (_) => ({})) =>
  Array.from({ length: count }, (_, i) => ({ name: `n${i}`, weight: 1, ...more(i) }));
const spread = (count, nodes, more = (_) => ({})) =>
  Array.from({ length: count }, (_, id) => ({
    id,
    node: `n${id % nodes}`,
    bytes: 100,
    load: 1,
    ...more(id),
  }));
const plan = (nodes, shards, more = {}) => solve({ nodes, shards, by: "count", tolerance: 0, ...more });

function totals(nodes, shards, { moves }, of = (_) => 1) {
  const targets = new Map(moves.flatMap((move) => move.shards.map((id) => [id, move.to])));
  const sums = new Map(nodes.map(({ name }) => [name, 0]));
  for (const shard of shards) {
    const node = targets.get(shard.id) ?? shard.node;
    sums.set(node, sums.get(node) + of(shard));
  }
  return [...sums.values()];
}

describe.each([
  ["count", 0],
  ["bytes", 0.1],
  ["load", 0.1],
])("by %s", (by, tolerance) => {
  test("4 nodes to 5 moves a fifth of 1,024 equal shards, about 51 from each, in 4 moves", () => {
    const { moves } = plan(fleet(5), spread(1024, 4), { by, tolerance });
    expect(moves.map(({ from, to }) => `${from} ${to}`).sort()).toEqual(["n0 n4", "n1 n4", "n2 n4", "n3 n4"]);
    expect([204, 205]).toContain(moves.flatMap(({ shards }) => shards).length);
    for (const { shards } of moves) expect([51, 52]).toContain(shards.length);
  });

  test("a balanced fleet gets an empty plan", () => {
    expect(plan(fleet(5), spread(1024, 5), { by, tolerance }).moves).toEqual([]);
  });

  test("4 nodes to 8 takes 4 moves", () => {
    const { moves } = plan(fleet(8), spread(1024, 4), { by, tolerance });
    expect(moves.map(({ shards }) => shards.length)).toEqual([128, 128, 128, 128]);
  });

  test("16,384 uneven shards come to within the tolerance on 256 nodes, in few moves", () => {
    const [nodes, shards] = [
      fleet(256),
      spread(16_384, 200, (id) => ({ bytes: 1 + ((id * 7919) % 1000), load: 1 + ((id * 104_729) % 97) })),
    ];
    const solution = plan(nodes, shards, { by, tolerance });
    const sums = totals(nodes, shards, solution, (shard) => shard[by] ?? 1);
    expect(Math.max(...sums) / Math.min(...sums)).toBeLessThan(1.15);
    expect(solution.moves.length).toBeLessThan(3 * 256);
  });
});

test("nodes get shards in proportion to their weights, and one of weight 0 is emptied", () => {
  const [nodes, shards] = [fleet(4, (i) => ({ weight: i })), spread(600, 2)];
  expect(totals(nodes, shards, plan(nodes, shards))).toEqual([0, 100, 200, 300]);
});

test("by load, the shards that shed most for their bytes move, and cold ones stay", () => {
  const shards = [
    { bytes: 1000, load: 50 },
    { bytes: 10, load: 25 },
    { bytes: 10, load: 25 },
    { bytes: 5000, load: 0.01 },
  ].map((shard, id) => ({ id, node: "n0", ...shard }));
  expect(plan(fleet(2), shards, { by: "load", tolerance: 0.1 }).moves).toEqual([
    { shards: [1, 2], from: "n0", to: "n1" },
  ]);
});

test("a shard that is hotter than all the rest is not passed around", () => {
  const shards = spread(3, 3, (id) => ({ load: id === 0 ? 1000 : 1 }));
  expect(plan(fleet(4), shards, { by: "load", tolerance: 0.1 }).moves).toEqual([]);
});

test("a drain moves only the node's own shards, to the emptiest nodes", () => {
  const shards = spread(30, 3, (id) => (id % 3 === 0 ? { must: "leave" } : {}));
  const nodes = fleet(4, (i) => ({ closed: i === 0 }));
  expect(totals(nodes, shards, plan(nodes, shards, { onlyLeaving: true }))).toEqual([0, 10, 10, 10]);
});

test("no node is filled past its limit, and one that is past it sheds", () => {
  const nodes = fleet(3, (i) => ({ limit: { bytes: [500, 10_000, 200][i] } }));
  const shards = spread(20, 2);
  const solution = plan(nodes, shards);
  expect(totals(nodes, shards, solution)).toEqual([5, 13, 2]);
  expect(solution).toMatchObject({ overfull: [], pressed: ["n0"] });
});

test("shards that have nowhere to go are named", () => {
  const shards = spread(4, 1, () => ({ must: "leave" }));
  const nodes = fleet(2, (i) => (i === 0 ? { closed: true } : { limit: { bytes: 300 } }));
  expect(plan(nodes, shards, { onlyLeaving: true }).stranded).toHaveLength(1);
});

test.each([49, 51])(
  "a small shard with %d percent of the load moves, and not a big one with the rest",
  (load) => {
    const shards = [
      { id: 0, node: "n0", bytes: 10, load },
      { id: 1, node: "n0", bytes: 1000, load: 100 - load },
    ];
    expect(plan(fleet(2), shards, { by: "load", tolerance: 0.1 }).moves[0].shards).toEqual([0]);
  },
);

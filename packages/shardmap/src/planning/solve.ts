import { divideShares, placeEvicted, relieve, shiftSurplus } from "./bulk.ts";
import { type Bin, put, setUp } from "./placement.ts";
import { groupMoves, type Problem, type Solution } from "./problem.ts";
import { refine } from "./refine.ts";

/** The moves that empty what must be emptied and even out the rest. A shard is in at most one. */
export function solve(problem: Problem): Solution {
  const { tolerance, by, onlyLeaving } = problem;
  const { bins, items } = setUp(problem);
  const open = bins.filter((bin) => bin.open);
  const isOverfull = (bin: Bin) => bin.exceeds("bytes") || bin.exceeds("load");
  const wereOverfull = new Set(bins.filter(isOverfull));
  divideShares(open, items);

  const evicted = items.filter((item) => item.evicted);
  // Those that are bound to a region have less choice, and so go first.
  for (const bound of [true, false]) {
    const batch = evicted.filter(({ shard }) => (shard.region !== undefined) === bound);
    placeEvicted(open, batch);
  }
  const stranded = evicted.filter((item) => !item.at);
  for (const item of stranded) put(Object.assign(item, { movable: false }), item.origin);

  if (!onlyLeaving) {
    relieve(open);
    shiftSurplus(open, problem);
  }
  refine(open, tolerance, by === "count" ? 1 : 0);

  const forced = items.filter(
    ({ at, origin, evicted }) => at !== origin && (evicted || wereOverfull.has(origin)),
  );
  return {
    moves: groupMoves(
      items.map(({ shard, at }) => ({ id: shard.id, from: shard.node, to: at?.node.name ?? shard.node })),
    ),
    stranded: stranded.map(({ shard }) => shard.id),
    overfull: bins.filter(isOverfull).map(({ node }) => node.name),
    pressed: [...new Set(forced.map(({ shard }) => shard.node))],
  };
}

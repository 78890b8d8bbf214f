import { put, type Site, setUp } from "./board.ts";
import { placeEvicted, relieve, shiftSurplus } from "./bulk.ts";
import { groupMoves, type Problem, type Solution } from "./problem.ts";
import { refine } from "./refine.ts";
import { divideShares } from "./shares.ts";

/** The moves that empty what must be emptied and even out the rest. A shard is in at most one. */
export function solve(problem: Problem): Solution {
  const { tolerance, by, onlyLeaving } = problem;
  const { sites, pieces } = setUp(problem);
  const open = sites.filter((site) => site.open);
  const isOverfull = (site: Site) => site.exceeds("bytes") || site.exceeds("load");
  const wereOverfull = new Set(sites.filter(isOverfull));
  divideShares(open, pieces);

  const evicted = pieces.filter((piece) => piece.evicted);
  // Those that are bound to a region have less choice, and so go first.
  for (const bound of [true, false]) {
    const batch = evicted.filter(({ shard }) => (shard.region !== undefined) === bound);
    placeEvicted(open, batch);
  }
  const stranded = evicted.filter((piece) => !piece.at);
  for (const piece of stranded) put(Object.assign(piece, { loose: false }), piece.origin);

  if (!onlyLeaving) {
    relieve(open);
    shiftSurplus(open, problem);
  }
  refine(open, tolerance, by === "count" ? 1 : 0);

  const forced = pieces.filter(
    ({ at, origin, evicted }) => at !== origin && (evicted || wereOverfull.has(origin)),
  );
  return {
    moves: groupMoves(
      pieces.map(({ shard, at }) => ({ id: shard.id, from: shard.node, to: at?.node.name ?? shard.node })),
    ),
    stranded: stranded.map(({ shard }) => shard.id),
    overfull: sites.filter(isOverfull).map(({ node }) => node.name),
    pressed: [...new Set(forced.map(({ shard }) => shard.node))],
  };
}

import { byAppeal, isWorthMoving, type Piece, put, type Site } from "./board.ts";
import { groupBy } from "./group.ts";
import type { Problem } from "./problem.ts";

const SLACK = 1 + 1e-9;

const hasRoom = (taker: Site, piece: Piece) => taker.amount + piece.amount <= taker.share * SLACK;

/** The sites below their share: those that already get shards from `giver`, then the neediest. */
const takersFor = (open: Site[], giver: Site) =>
  open
    .filter((site) => site !== giver && site.amount < site.share)
    .sort(
      (a, b) =>
        Number(b.suppliers.has(giver)) - Number(a.suppliers.has(giver)) ||
        b.share - b.amount - (a.share - a.amount),
    );

/** The site that is lowest once it has the piece. What weighs nothing is spread by count. */
function bestTaker(open: Site[], piece: Piece): Site | undefined {
  const score = (site: Site) =>
    piece.amount > 0 ? site.level(piece.amount / 2) : (site.pieces.size + 0.5) / site.node.weight;
  let best: Site | undefined;
  for (const site of open) {
    if (site === piece.at || !site.accepts(piece)) continue;
    const gain = best ? score(best) - score(site) : 1;
    if (gain > 0 || (gain === 0 && site.suppliers.has(piece.origin))) best = site;
  }
  return best;
}

/** Finds places for evicted pieces, one taker after another, so that each giver makes few moves. */
export function placeEvicted(open: Site[], evicted: Piece[]): void {
  const biggestFirst = evicted.toSorted((a, b) => b.amount - a.amount || b.shard.bytes - a.shard.bytes);
  for (const [giver, pieces] of groupBy(biggestFirst, (piece) => piece.origin)) {
    for (const taker of takersFor(open, giver)) {
      for (const piece of pieces) {
        if (!piece.at && piece.amount > 0 && hasRoom(taker, piece) && taker.accepts(piece)) put(piece, taker);
      }
    }
  }
  for (const piece of biggestFirst) if (!piece.at) put(piece, bestTaker(open, piece) ?? null);
}

/** Does most of the evening out in few moves: a giver fills one taker after another, and neither passes its share. */
export function shiftSurplus(open: Site[], { tolerance, by }: Problem): void {
  const thrifty = by === "load";
  for (const giver of open.toSorted((a, b) => b.amount - b.share - (a.amount - a.share))) {
    const pieces = [...giver.pieces].filter((piece) => piece.loose).sort(byAppeal);
    for (const taker of takersFor(open, giver)) {
      let [begun, leastAppeal] = [false, 0];
      for (const piece of pieces) {
        if (piece.appeal < leastAppeal) break;
        if (piece.at !== giver || !isWorthMoving(piece, giver, taker, begun ? 0 : tolerance)) continue;
        const room = Math.min(giver.amount * SLACK - giver.share, taker.share * SLACK - taker.amount);
        if (piece.amount > room) {
          // One that nearly fits is a better choice than a far costlier one, and is left to `refine`.
          if (thrifty && piece.amount <= room + tolerance * giver.amount) leastAppeal ||= piece.appeal / 2;
          continue;
        }
        put(piece, taker);
        begun = true;
      }
    }
  }
}

/** Takes shards off the sites that are over a limit, for as long as another has room. */
export function relieve(open: Site[]): void {
  for (const measure of ["bytes", "load"] as const) {
    const relief = ({ shard }: Piece) =>
      measure === "bytes" ? shard.bytes : shard.load / Math.max(shard.bytes, 1);
    for (const giver of open.filter((site) => site.exceeds(measure))) {
      const pieces = [...giver.pieces].filter(({ shard }) => shard.must !== "stay" && shard[measure] > 0);
      for (const piece of pieces.sort((a, b) => relief(b) - relief(a))) {
        const taker = giver.exceeds(measure) && bestTaker(open, piece);
        if (taker) put(piece, taker);
      }
    }
  }
}

import { byAppeal, isWorthMoving, type Piece, put, type Site } from "./board.ts";

/** The best piece to hand over: one that does not overshoot by much, that is moving anyway, and that has most appeal. */
function choose(giver: Site, taker: Site, tolerance: number): Piece | undefined {
  const ideal = (giver.level() - taker.level()) / (1 / giver.node.weight + 1 / taker.node.weight);
  const overshoot = (piece: Piece) => Math.max(piece.amount - ideal * (1 + 2 * tolerance), 0);
  const cost = ({ origin }: Piece) => (origin === taker ? -1 : origin === giver ? 1 : 0);
  let best: Piece | undefined;
  for (const piece of giver.pieces) {
    if (!piece.loose || !isWorthMoving(piece, giver, taker, tolerance)) continue;
    if (
      !best ||
      (overshoot(piece) - overshoot(best) || cost(piece) - cost(best) || byAppeal(piece, best)) < 0
    )
      best = piece;
  }
  return best;
}

function giveOne(giver: Site, open: Site[], tolerance: number, unit: number): boolean {
  const takers = open
    .filter((site) => site.level() * (1 + tolerance) < giver.level())
    .sort(
      (a, b) =>
        a.level(unit / 2) - b.level(unit / 2) ||
        Number(b.suppliers.has(giver)) - Number(a.suppliers.has(giver)),
    );
  for (const taker of takers) {
    const piece = choose(giver, taker, tolerance);
    if (!piece) continue;
    put(piece, taker);
    return true;
  }
  return false;
}

/**
 * Moves single shards from the highest site to the lowest that can take one, until no move is worth making.
 * `unit` is every shard's amount where they are all alike, and else 0.
 */
export function refine(open: Site[], tolerance: number, unit: number): void {
  for (let moved = true; moved; ) {
    moved = false;
    const givers = new Set(open);
    while (givers.size > 0) {
      const giver = [...givers].reduce((a, b) => (b.level(-unit / 2) > a.level(-unit / 2) ? b : a));
      if (giveOne(giver, open, tolerance, unit)) moved = true;
      else givers.delete(giver);
    }
  }
}

import { type Bin, byPriority, type Item, isWorthMoving, put } from "./placement.ts";

/** The best item to hand over: one that does not overshoot by much, that is moving anyway, and that has the highest priority. */
function choose(source: Bin, target: Bin, tolerance: number): Item | undefined {
  const ideal = (source.level() - target.level()) / (1 / source.node.weight + 1 / target.node.weight);
  const overshoot = (item: Item) => Math.max(item.amount - ideal * (1 + 2 * tolerance), 0);
  const cost = ({ origin }: Item) => (origin === target ? -1 : origin === source ? 1 : 0);
  let best: Item | undefined;
  for (const item of source.items) {
    if (!item.movable || !isWorthMoving(item, source, target, tolerance)) continue;
    if (!best || (overshoot(item) - overshoot(best) || cost(item) - cost(best) || byPriority(item, best)) < 0)
      best = item;
  }
  return best;
}

function giveOne(source: Bin, open: Bin[], tolerance: number, unit: number): boolean {
  const targets = open
    .filter((bin) => bin.level() * (1 + tolerance) < source.level())
    .sort(
      (a, b) =>
        a.level(unit / 2) - b.level(unit / 2) ||
        Number(b.suppliers.has(source)) - Number(a.suppliers.has(source)),
    );
  for (const target of targets) {
    const item = choose(source, target, tolerance);
    if (!item) continue;
    put(item, target);
    return true;
  }
  return false;
}

/**
 * Moves single shards from the fullest bin to the emptiest that can take one, until no move is worth making.
 * `unit` is every shard's amount where they are all alike, and else 0.
 */
export function refine(open: Bin[], tolerance: number, unit: number): void {
  for (let moved = true; moved; ) {
    moved = false;
    const sources = new Set(open);
    while (sources.size > 0) {
      const source = [...sources].reduce((a, b) => (b.level(-unit / 2) > a.level(-unit / 2) ? b : a));
      if (giveOne(source, open, tolerance, unit)) moved = true;
      else sources.delete(source);
    }
  }
}

import { type Bin, byPriority, type Item, isWorthMoving, put } from "./placement.ts";
import { groupBy, type Problem } from "./problem.ts";

const SLACK = 1 + 1e-9;

const hasRoom = (target: Bin, item: Item) => target.amount + item.amount <= target.share * SLACK;

/** The bins below their share: those that already get shards from `source`, then the neediest. */
const targetsFor = (open: Bin[], source: Bin) =>
  open
    .filter((bin) => bin !== source && bin.amount < bin.share)
    .sort(
      (a, b) =>
        Number(b.suppliers.has(source)) - Number(a.suppliers.has(source)) ||
        b.share - b.amount - (a.share - a.amount),
    );

/** The bin that is lowest once it has the item. Items that weigh nothing are spread by count. */
function bestTarget(open: Bin[], item: Item): Bin | undefined {
  const score = (bin: Bin) =>
    item.amount > 0 ? bin.level(item.amount / 2) : (bin.items.size + 0.5) / bin.node.weight;
  let best: Bin | undefined;
  for (const bin of open) {
    if (bin === item.at || !bin.accepts(item)) continue;
    const gain = best ? score(best) - score(bin) : 1;
    if (gain > 0 || (gain === 0 && bin.suppliers.has(item.origin))) best = bin;
  }
  return best;
}

/** Finds places for evicted items, one target after another, so that each source makes few moves. */
export function placeEvicted(open: Bin[], evicted: Item[]): void {
  const biggestFirst = evicted.toSorted((a, b) => b.amount - a.amount || b.shard.bytes - a.shard.bytes);
  for (const [source, items] of groupBy(biggestFirst, (item) => item.origin)) {
    for (const target of targetsFor(open, source)) {
      for (const item of items) {
        if (!item.at && item.amount > 0 && hasRoom(target, item) && target.accepts(item)) put(item, target);
      }
    }
  }
  for (const item of biggestFirst) if (!item.at) put(item, bestTarget(open, item) ?? null);
}

/** Does most of the evening out in few moves: a source fills one target after another, and neither passes its share. */
export function shiftSurplus(open: Bin[], { tolerance, by }: Problem): void {
  const byLoad = by === "load";
  for (const source of open.toSorted((a, b) => b.amount - b.share - (a.amount - a.share))) {
    const items = [...source.items].filter((item) => item.movable).sort(byPriority);
    for (const target of targetsFor(open, source)) {
      let [begun, leastPriority] = [false, 0];
      for (const item of items) {
        if (item.priority < leastPriority) break;
        if (item.at !== source || !isWorthMoving(item, source, target, begun ? 0 : tolerance)) continue;
        const room = Math.min(source.amount * SLACK - source.share, target.share * SLACK - target.amount);
        if (item.amount > room) {
          // One that nearly fits is a better choice than a far costlier one, and is left to `refine`.
          if (byLoad && item.amount <= room + tolerance * source.amount) leastPriority ||= item.priority / 2;
          continue;
        }
        put(item, target);
        begun = true;
      }
    }
  }
}

/** Takes shards off the bins that are over a limit, for as long as another has room. */
export function relieve(open: Bin[]): void {
  for (const measure of ["bytes", "load"] as const) {
    const relief = ({ shard }: Item) =>
      measure === "bytes" ? shard.bytes : shard.load / Math.max(shard.bytes, 1);
    for (const source of open.filter((bin) => bin.exceeds(measure))) {
      const items = [...source.items].filter(({ shard }) => shard.must !== "stay" && shard[measure] > 0);
      for (const item of items.sort((a, b) => relief(b) - relief(a))) {
        const target = source.exceeds(measure) && bestTarget(open, item);
        if (target) put(item, target);
      }
    }
  }
}

const amountIn = (items: Iterable<Item>, counts: (item: Item) => boolean) =>
  [...items].reduce((total, item) => total + (counts(item) ? item.amount : 0), 0);

/** Raises the bins' shares, the lowest for its weight first, until they have grown by `amount` together. */
function raiseShares(bins: Bin[], amount: number): void {
  const lowestFirst = bins.toSorted((a, b) => a.share / a.node.weight - b.share / b.node.weight);
  let [held, weights, level] = [amount, 0, Number.POSITIVE_INFINITY];
  for (const { share, node } of lowestFirst) {
    if (share / node.weight >= level) break;
    held += share;
    weights += node.weight;
    level = held / weights;
  }
  for (const bin of bins) bin.share = Math.max(bin.share, level * bin.node.weight);
}

/** Gives each open bin what cannot leave it, then its part of its region's shards, then its part of the rest. */
export function divideShares(open: Bin[], items: Item[]): void {
  for (const bin of open) bin.share = amountIn(bin.items, (item) => !item.movable);
  const toPlace = items.filter((item) => item.movable || item.evicted);
  const regions = groupBy(toPlace, ({ shard }) => shard.region);
  for (const [region, own] of regions) {
    const bins = open.filter(({ node }) => region !== undefined && node.region === region);
    raiseShares(bins, amountIn(own, Boolean));
  }
  raiseShares(open, amountIn(regions.get(undefined) ?? [], Boolean));
}

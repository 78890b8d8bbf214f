import type { Piece, Site } from "./board.ts";
import { groupBy } from "./group.ts";

const sum = (pieces: Iterable<Piece>, counts: (piece: Piece) => boolean) =>
  [...pieces].reduce((total, piece) => total + (counts(piece) ? piece.amount : 0), 0);

/** Raises the sites' shares, the lowest for its weight first, until they have grown by `amount` together. */
function pour(sites: Site[], amount: number): void {
  const lowestFirst = sites.toSorted((a, b) => a.share / a.node.weight - b.share / b.node.weight);
  let [held, weights, level] = [amount, 0, Number.POSITIVE_INFINITY];
  for (const { share, node } of lowestFirst) {
    if (share / node.weight >= level) break;
    held += share;
    weights += node.weight;
    level = held / weights;
  }
  for (const site of sites) site.share = Math.max(site.share, level * site.node.weight);
}

/** Gives each open site what cannot leave it, then its part of its region's shards, then its part of the rest. */
export function divideShares(open: Site[], pieces: Piece[]): void {
  for (const site of open) site.share = sum(site.pieces, (piece) => !piece.loose);
  const flowing = pieces.filter((piece) => piece.loose || piece.evicted);
  const regions = groupBy(flowing, ({ shard }) => shard.region);
  for (const [region, own] of regions) {
    const sites = open.filter(({ node }) => region !== undefined && node.region === region);
    pour(sites, sum(own, Boolean));
  }
  pour(open, sum(regions.get(undefined) ?? [], Boolean));
}

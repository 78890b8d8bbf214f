import { amountOf, type PlanningNode, type PlanningShard, type Problem } from "./problem.ts";

/** A shard that sheds less load for its bytes than this share of the average is not worth copying. */
const COLD = 0.05;
const EPSILON = 1e-9;

export interface Piece {
  shard: PlanningShard;
  amount: number;
  origin: Site;
  /** null while it has left its origin and has no new place. */
  at: Site | null;
  /** It may not be on its origin. */
  evicted: boolean;
  /** It may be moved to even things out. */
  loose: boolean;
  /** The higher, the sooner it is chosen. */
  appeal: number;
}

export class Site {
  readonly node: PlanningNode;
  readonly open: boolean;
  readonly pieces = new Set<Piece>();
  /** The origins of what it has been given. */
  readonly suppliers = new Set<Site>();
  amount = 0;
  bytes = 0;
  load = 0;
  /** With the shards that leave, whose old copies stay until cleanup. */
  peakBytes = 0;
  /** The amount that it would have if shards could be divided. */
  share = 0;

  constructor(node: PlanningNode) {
    this.node = node;
    this.open = !node.closed && node.weight > 0;
  }

  /** Its amount for its weight, with `more` added. */
  level(more = 0): number {
    return (this.amount + more) / this.node.weight;
  }

  exceeds(measure: "bytes" | "load"): boolean {
    return this[measure] > (this.node.limit?.[measure] ?? Number.POSITIVE_INFINITY) + EPSILON;
  }

  accepts({ shard, origin, evicted }: Piece): boolean {
    const { region, limit } = this.node;
    if (!this.open || (evicted && origin === this)) return false;
    if (shard.region !== undefined && shard.region !== region) return false;
    if (!limit) return true;
    const { bytes = Number.POSITIVE_INFINITY, load = Number.POSITIVE_INFINITY } = limit;
    const needed = origin === this ? this.bytes : this.peakBytes;
    return needed + shard.bytes <= bytes && this.load + shard.load <= load;
  }
}

/** Puts a piece on a site, or takes it off the board. */
export function put(piece: Piece, site: Site | null): void {
  const count = (on: Site, sign: number) => {
    on.amount += sign * piece.amount;
    on.bytes += sign * piece.shard.bytes;
    on.load += sign * piece.shard.load;
    if (on !== piece.origin) on.peakBytes += sign * piece.shard.bytes;
  };
  if (piece.at?.pieces.delete(piece)) count(piece.at, -1);
  piece.at = site;
  if (!site) return;
  count(site, 1);
  site.pieces.add(piece);
  site.suppliers.add(piece.origin);
}

/** Whether the move lowers the sum of amount² / weight, which is least when every node has its share. */
function evensOut({ amount }: Piece, giver: Site, taker: Site): boolean {
  return taker.level(amount / 2) < giver.level(-amount / 2) * (1 - EPSILON);
}

/** A move must also leave the taker clearly below where the giver was, or noise could send the shard back. */
export function isWorthMoving(piece: Piece, giver: Site, taker: Site, tolerance: number): boolean {
  const clear = tolerance === 0 || taker.level(piece.amount) * (1 + tolerance) < giver.level();
  return clear && evensOut(piece, giver, taker) && taker.accepts(piece);
}

export const byAppeal = (a: Piece, b: Piece): number => b.appeal - a.appeal || b.shard.id - a.shard.id;

/** Lays out the problem. Evicted pieces start off the board. */
export function setUp({ nodes, shards, by, onlyLeaving }: Problem): { sites: Site[]; pieces: Piece[] } {
  const sites = new Map(nodes.map((node) => [node.name, new Site(node)]));
  const total = (field: "bytes" | "load") => shards.reduce((sum, shard) => sum + shard[field], 0);
  const cold = by === "load" ? (COLD * total("load")) / Math.max(total("bytes"), 1) : 0;
  const pieces = shards.map((shard): Piece => {
    const origin = sites.get(shard.node);
    if (!origin) throw new Error(`Shard ${shard.id} is on ${shard.node}, which is not among the nodes`);
    const amount = amountOf(shard, by);
    const appeal = by === "load" ? shard.load / Math.max(shard.bytes, 1) : amount;
    const free = !onlyLeaving && !origin.node.closed && shard.must !== "stay";
    const misplaced = !origin.open || (shard.region !== undefined && shard.region !== origin.node.region);
    const evicted = shard.must === "leave" || (free && misplaced);
    const loose = (free || evicted) && amount > 0 && appeal >= cold;
    const piece = { shard, amount, origin, at: null, evicted, loose, appeal };
    origin.peakBytes += shard.bytes;
    if (!evicted) put(piece, origin);
    return piece;
  });
  return { sites: [...sites.values()], pieces };
}

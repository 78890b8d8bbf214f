// The planner treats balancing as bin packing: a node is a bin, and a shard is an item in it.
import { amountOf, type PlanningNode, type PlanningShard, type Problem } from "./problem.ts";

/** A shard that sheds less load for its bytes than this share of the average is not worth copying. */
const COLD = 0.05;
const EPSILON = 1e-9;

/** A shard, and where the planner has put it so far. */
export interface Item {
  shard: PlanningShard;
  /** Its weight by the measure that is evened out: 1, its bytes or its load. */
  amount: number;
  origin: Bin;
  /** null while it has left its origin and has no new place. */
  at: Bin | null;
  /** It must leave its origin. */
  evicted: boolean;
  /** It may be moved to even things out. */
  movable: boolean;
  /** The higher, the sooner it is chosen to move. */
  priority: number;
}

/** A node, with the totals of the shards that the planner has put on it so far. */
export class Bin {
  readonly node: PlanningNode;
  /** It may be given shards. */
  readonly open: boolean;
  readonly items = new Set<Item>();
  /** The bins that its items came from. More items from one of them need no further move. */
  readonly suppliers = new Set<Bin>();
  amount = 0;
  bytes = 0;
  load = 0;
  /** Its bytes including those of the shards that leave, whose old copies stay until cleanup. */
  peakBytes = 0;
  /** The amount that it would have if shards could be divided. */
  share = 0;

  constructor(node: PlanningNode) {
    this.node = node;
    this.open = !node.closed && node.weight > 0;
  }

  /** Its amount divided by its weight, with `more` added. */
  level(more = 0): number {
    return (this.amount + more) / this.node.weight;
  }

  exceeds(measure: "bytes" | "load"): boolean {
    return this[measure] > (this.node.limit?.[measure] ?? Number.POSITIVE_INFINITY) + EPSILON;
  }

  accepts({ shard, origin, evicted }: Item): boolean {
    const { region, limit } = this.node;
    if (!this.open || (evicted && origin === this)) return false;
    if (shard.region !== undefined && shard.region !== region) return false;
    if (!limit) return true;
    const { bytes = Number.POSITIVE_INFINITY, load = Number.POSITIVE_INFINITY } = limit;
    const needed = origin === this ? this.bytes : this.peakBytes;
    return needed + shard.bytes <= bytes && this.load + shard.load <= load;
  }
}

/** Puts an item in a bin, or with null takes it out of its bin. */
export function put(item: Item, bin: Bin | null): void {
  const count = (on: Bin, sign: number) => {
    on.amount += sign * item.amount;
    on.bytes += sign * item.shard.bytes;
    on.load += sign * item.shard.load;
    if (on !== item.origin) on.peakBytes += sign * item.shard.bytes;
  };
  if (item.at?.items.delete(item)) count(item.at, -1);
  item.at = bin;
  if (!bin) return;
  count(bin, 1);
  bin.items.add(item);
  bin.suppliers.add(item.origin);
}

/** Whether the move lowers the sum of amount² / weight, which is least when every node has its share. */
function evensOut({ amount }: Item, source: Bin, target: Bin): boolean {
  return target.level(amount / 2) < source.level(-amount / 2) * (1 - EPSILON);
}

/** A move must also leave the target clearly below where the source was, or noise could send the shard back. */
export function isWorthMoving(item: Item, source: Bin, target: Bin, tolerance: number): boolean {
  const clear = tolerance === 0 || target.level(item.amount) * (1 + tolerance) < source.level();
  return clear && evensOut(item, source, target) && target.accepts(item);
}

export const byPriority = (a: Item, b: Item): number => b.priority - a.priority || b.shard.id - a.shard.id;

/** Makes the bins and items of a problem. An evicted item starts in no bin. */
export function setUp({ nodes, shards, by, onlyLeaving }: Problem): { bins: Bin[]; items: Item[] } {
  const bins = new Map(nodes.map((node) => [node.name, new Bin(node)]));
  const total = (field: "bytes" | "load") => shards.reduce((sum, shard) => sum + shard[field], 0);
  const cold = by === "load" ? (COLD * total("load")) / Math.max(total("bytes"), 1) : 0;
  const items = shards.map((shard): Item => {
    const origin = bins.get(shard.node);
    if (!origin) throw new Error(`Shard ${shard.id} is on ${shard.node}, which is not among the nodes`);
    const amount = amountOf(shard, by);
    const priority = by === "load" ? shard.load / Math.max(shard.bytes, 1) : amount;
    const free = !onlyLeaving && !origin.node.closed && shard.must !== "stay";
    const misplaced = !origin.open || (shard.region !== undefined && shard.region !== origin.node.region);
    const evicted = shard.must === "leave" || (free && misplaced);
    const movable = (free || evicted) && amount > 0 && priority >= cold;
    const item = { shard, amount, origin, at: null, evicted, movable, priority };
    origin.peakBytes += shard.bytes;
    if (!evicted) put(item, origin);
    return item;
  });
  return { bins: [...bins.values()], items };
}

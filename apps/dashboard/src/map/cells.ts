import type { MoveOutline, ShardStats } from "@reshard/contract";
import type { ShardMap } from "@reshard/shardmap";

export type Measure = "bytes" | "load";
export const SHADES = [0, 1, 2, 3, 4];

export interface Cell {
  shard: number;
  /** `arriving` and `spare` are copies that the node does not own. */
  role: "owned" | "leaving" | "arriving" | "spare";
  /** null if it is not known. */
  shade: number | null;
  figures?: ShardStats;
  move?: MoveOutline;
}

interface FleetCells {
  nodes: Map<string, Cell[]>;
  /** What the strongest shade stands for. */
  most: number;
}

function amountOf(figures: ShardStats | undefined, measure: Measure): number | null {
  return !figures || (measure === "load" && figures.rates === "unknown") ? null : Number(figures[measure]);
}

/** The map says where a shard is. The figures may be older, and count wherever they were measured. */
export function cellsOf(
  map: ShardMap,
  stats: ShardStats[],
  moves: MoveOutline[],
  measure: Measure,
): FleetCells {
  const figuresOf = new Map(stats.map((figures) => [figures.id, figures]));
  const moveOf = new Map(moves.flatMap((move) => move.shards.map((shard) => [shard, move] as const)));
  const most = stats.reduce((most, figures) => Math.max(most, amountOf(figures, measure) ?? 0), 0);
  const nodes = new Map<string, Cell[]>(map.nodes.map(({ name }) => [name, []]));
  const put = (node: string, cell: Cell) => nodes.get(node)?.push(cell) ?? nodes.set(node, [cell]);
  const copies: [string, Cell][] = [];

  for (const { id: shard, node } of map.shards) {
    const [figures, move] = [figuresOf.get(shard), moveOf.get(shard)];
    const amount = amountOf(figures, measure);
    const shade =
      amount === null
        ? null
        : Math.min(SHADES.length - 1, Math.floor((amount / (most || 1)) * SHADES.length));
    const leaving =
      move && node === { move: move.from, rollback: move.to, cancel: null, cleanup: null }[move.goal];
    put(node, { shard, role: leaving ? "leaving" : "owned", shade, figures, move });
    if (move)
      copies.push([
        node === move.from ? move.to : move.from,
        { shard, role: leaving ? "arriving" : "spare", shade: null, figures, move },
      ]);
  }
  for (const [node, cell] of copies) put(node, cell);
  return { nodes, most };
}

import { type Finding, finding } from "@reshard/shardmap";

/** A sequence on one node. */
export interface Sequence {
  oid: number;
  /** Quoted. */
  name: string;
  min: bigint;
  max: bigint;
  increment: bigint;
  /** The last value that may have been handed out. */
  reached: bigint;
  /** The largest number that fits every column which the values end up in. */
  widest: bigint;
  /** The tables whose columns draw from it. */
  drawers: number[];
  /** More than one node draws from it, and its values must differ. */
  shared: boolean;
}

/** The values of a sequence that one node may hand out. */
export interface Block {
  min: bigint;
  max: bigint;
  start: bigint;
}

/** Blocks stay below this while they can, so that applications can go on holding ids in doubles. */
const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);
/** What a sequence may hand out between being read and being altered. */
const HEADROOM = 10_000n;

export function areApart(a: Sequence, b: Sequence): boolean {
  return a.max < b.min || b.max < a.min;
}

/** Whether the nodes can never hand out the same value: their ranges are apart, or they are interleaved. */
export function areDisjoint(a: Sequence, b: Sequence): boolean {
  if (areApart(a, b)) return true;
  return a.increment === b.increment && (a.reached - b.reached) % a.increment !== 0n;
}

/** How many more values the sequence can give. */
export function roomOf({ min, max, increment, reached, widest }: Sequence): bigint {
  const sign = increment > 0n ? 1n : -1n;
  const limits = [
    sign > 0n ? max : -min,
    widest,
    ...(MAX_SAFE - sign * reached > 2n ** 32n ? [MAX_SAFE] : []),
  ];
  return (limits.reduce((a, b) => (a < b ? a : b)) - sign * reached) / (sign * increment);
}

function leastBlock({ widest }: Sequence): bigint {
  return widest <= 32_767n ? 1000n : 1_000_000n;
}

/** The block from `first` values ahead of where the sequence is, up to `last` ahead or else to its end. */
function blockOf(sequence: Sequence, first: bigint, last?: bigint): Block {
  const { min, max, increment, reached } = sequence;
  const start = reached + first * increment;
  const end = last === undefined ? undefined : reached + last * increment;
  return increment > 0n ? { min: start, max: end ?? max, start } : { min: end ?? min, max: start, start };
}

/** Takes the far end of the source's values for another node, in proportion to the shards, but at most half. */
export function carve(
  sequence: Sequence,
  moving: number,
  owned: number,
): { kept: Block; given: Block } | Finding {
  const room = roomOf(sequence);
  const least = leastBlock(sequence);
  if (room < 2n * least) return noRoom(sequence, room, 2);
  // The new node may be given more shards later, and may have to share its block in turn.
  const share = BigInt(Math.round(1024 * Math.min(Math.max(moving / owned, 1 / 8), 1 / 2)));
  const size = (room * share) / 1024n > least ? (room * share) / 1024n : least;
  const given = blockOf(sequence, room - size + 1n);
  const kept =
    sequence.increment > 0n
      ? { min: sequence.min, max: given.min - 1n }
      : { min: given.max + 1n, max: sequence.max };
  return { kept: { ...kept, start: sequence.reached }, given };
}

/** Equal blocks for the nodes' copies of one sequence, past all that any of them has handed out. */
export function divide(copies: Sequence[]): Block[] | Finding {
  const furthest = copies.reduce((a, b) => ((b.reached - a.reached) * a.increment > 0n ? b : a));
  const [room, count] = [roomOf(furthest), BigInt(copies.length)];
  const headroom = room / 100n < HEADROOM ? room / 100n : HEADROOM;
  const size = (room - headroom) / count;
  if (size < leastBlock(furthest)) return noRoom(furthest, room, copies.length);
  return copies.map((_, i) => {
    const first = headroom + BigInt(i) * size + 1n;
    return blockOf(furthest, first, i === copies.length - 1 ? undefined : first + size - 1n);
  });
}

function noRoom(sequence: Sequence, room: bigint, nodes: number): Finding {
  return finding(
    "sequence-no-room",
    sequence.name,
    `Sequence ${sequence.name} has room for ${room} more values, and ${nodes} nodes need ${leastBlock(sequence)} each.`,
  );
}

export function takeBlockSql(name: string, { min, max, start }: Block): string {
  return `alter sequence ${name} minvalue ${min} maxvalue ${max} start ${start} restart;`;
}

import type { CopiedChunk } from "@reshard/node";
import { type Queryable, rows } from "@reshard/postgres";
import { sum } from "@reshard/units";
import type { MovingTable } from "../table.ts";

type Chunk = Omit<CopiedChunk, "rows">;

export interface TableSize {
  filenode: number;
  blocks: number;
  /** With its TOAST table. */
  bytes: number;
}

/** A chunk that is still to copy. */
export interface Piece {
  table: MovingTable;
  size: TableSize;
  chunk: Chunk;
}

const MB = 1024 * 1024;
/** Small enough that a crash loses little and DDL never waits long, and big enough that round trips don't show. */
const CHUNK_BYTES = { least: 2 * MB, most: 64 * MB };
const CHUNKS_PER_CONNECTION = 16;

export async function readSizes(client: Queryable, tables: MovingTable[]): Promise<Map<number, TableSize>> {
  const sizes = await rows<TableSize & { oid: number }>(
    client,
    `select oid, relfilenode as filenode,
            coalesce(pg_relation_size(oid) / current_setting('block_size')::integer, 0)::float8 as blocks,
            coalesce(pg_relation_size(oid) + coalesce(pg_relation_size(reltoastrelid), 0), 0)::float8 as bytes
     from pg_class where oid = any($1::oid[])`,
    [tables.map((table) => table.oid)],
  );
  return new Map(sizes.map((size) => [size.oid, size]));
}

export function chunkBytes(sizes: TableSize[], connections: number): number {
  const even = sum(sizes, (size) => size.bytes) / (connections * CHUNKS_PER_CONNECTION);
  return Math.min(Math.max(even, CHUNK_BYTES.least), CHUNK_BYTES.most);
}

/** The chunks of a table that are still to copy. */
export function planChunks(table: MovingTable, size: TableSize, done: Range[], targetBytes: number): Chunk[] {
  const { filenode, blocks } = size;
  const bytesPerBlock = blocks > 0 ? size.bytes / blocks : 0;
  const blocksPerChunk = Math.ceil(targetBytes / Math.max(bytesPerBlock, 1));
  return gaps(done)
    .flatMap((gap) => cut(gap, blocks, blocksPerChunk))
    .map(({ first, end }) => {
      const bytes = Math.round(Math.max(0, Math.min(end ?? blocks, blocks) - first) * bytesPerBlock);
      return { key: table.id, filenode, first, end, bytes };
    });
}

/** The first pieces that come to about `bytes`, and the rest. If none fits, the first is cut. */
export function takeBytes(pieces: Piece[], bytes: number): [Piece[], Piece[]] {
  let left = bytes;
  const over = pieces.findIndex(({ chunk }) => {
    left -= chunk.bytes;
    return left < 0;
  });
  const [first, ...others] = pieces;
  if (!first || over < 0) return [pieces, []];
  if (over > 0) return [pieces.slice(0, over), pieces.slice(over)];
  const [head, tail] = cutChunk(first.chunk, first.size, bytes);
  return [[{ ...first, chunk: head }], tail ? [{ ...first, chunk: tail }, ...others] : others];
}

function cutChunk(chunk: Chunk, size: TableSize, bytes: number): [Chunk, Chunk?] {
  const bytesPerBlock = size.bytes / size.blocks;
  const blocks = Math.max(1, Math.floor(bytes / bytesPerBlock));
  const [at, taken] = [chunk.first + blocks, Math.round(blocks * bytesPerBlock)];
  if (at >= (chunk.end ?? size.blocks)) return [chunk];
  return [
    { ...chunk, end: at, bytes: taken },
    { ...chunk, first: at, bytes: chunk.bytes - taken },
  ];
}

/** Blocks `first` up to `end`. A null end is open, and covers whatever the table grows by. */
interface Range {
  first: number;
  end: number | null;
}

/** The ranges of a table that `done` leaves out. */
export function gaps(done: Range[]): Range[] {
  const found: Range[] = [];
  let next: number | null = 0;
  for (const { first, end } of done.toSorted((a, b) => a.first - b.first)) {
    if (next !== null && first > next) found.push({ first: next, end: first });
    next = end;
  }
  return next === null ? found : [...found, { first: next, end: null }];
}

/** Cuts a range of a table that has `blocks` blocks into chunks of at most `size`. */
export function cut({ first, end }: Range, blocks: number, size: number): Range[] {
  const chunks: Range[] = [];
  let at = first;
  for (; at + size < (end ?? blocks); at += size) chunks.push({ first: at, end: at + size });
  return [...chunks, { first: at, end }];
}

/** The condition that the row `t` lies in the range. */
export function inRange({ first, end }: Range): string {
  const bounds = [first > 0 && `t.ctid >= '(${first},0)'::tid`, end !== null && `t.ctid < '(${end},0)'::tid`];
  return bounds.filter(Boolean).join(" and ") || "true";
}

import { identityPlaces } from "../rows/encode.ts";
import type { MovingTable } from "../table.ts";
import type { RowChange } from "../wal/pgoutput.ts";
import { type Image, OVERHEAD, type Tuple } from "../wal/tuple.ts";

/** What a batch's changes to one key come to. */
export interface KeyChange {
  /** A tuple that has the key. */
  named: Tuple;
  /** The target has a row with this key before the batch. */
  existed: boolean;
  /** The row after the batch, or null if there is none. */
  row: Tuple | null;
  /** The entry of the key under which the target has this row's unchanged values before the batch. */
  origin: KeyChange | null;
}

/** How many more rows of exactly these values a keyless table has after the batch. */
export interface RowCount {
  row: Tuple;
  gained: number;
}

/** The net effect of a run of changes on one table. */
export class TableBatch {
  readonly table: MovingTable;
  readonly keys = new Map<Image, KeyChange>();
  readonly counts = new Map<Image, RowCount>();
  truncated = false;
  readonly #places: number[];

  constructor(table: MovingTable) {
    this.table = table;
    this.#places = identityPlaces(table);
  }

  get onlyInserts(): boolean {
    return (
      !this.truncated &&
      this.keys.values().every(({ existed }) => !existed) &&
      this.counts.values().every(({ gained }) => gained >= 0)
    );
  }

  truncate(): void {
    this.truncated = true;
    this.keys.clear();
    this.counts.clear();
  }

  add({ before, after, isInsert }: RowChange): void {
    if (!this.table.key) {
      if (before) this.#count(before, -1);
      if (after) this.#count(after, 1);
      return;
    }
    const old = isInsert ? null : this.#entry((before ?? after) as Tuple, true);
    const earlier = old?.row;
    const origin = earlier ? old.origin : old;
    if (old) old.row = null;
    if (!after) return;
    const entry = old && !before ? old : this.#entry(after, false);
    entry.row = earlier ? after.filledFrom(earlier) : after;
    entry.origin = origin;
  }

  #entry(named: Tuple, existed: boolean): KeyChange {
    const image = named.image(this.#places);
    let entry = this.keys.get(image);
    if (!entry) {
      entry = { named, existed, row: null, origin: null };
      this.keys.set(image, entry);
    }
    return entry;
  }

  #count(row: Tuple, gained: number): void {
    const image = row.image(this.#places);
    const count = this.counts.get(image);
    if (count) count.gained += gained;
    else this.counts.set(image, { row, gained });
  }
}

const MAX_WEIGHT = 32 * 1024 * 1024;

/** Changes that wait to be applied together. */
export class Batch {
  readonly tables = new Map<MovingTable, TableBatch>();
  changes = 0;
  #weight = 0;

  get isFull(): boolean {
    return this.#weight > MAX_WEIGHT;
  }

  /** Ending a batch here, between transactions, means that only a huge one is ever split. */
  get isHalfFull(): boolean {
    return this.#weight > MAX_WEIGHT / 2;
  }

  of(table: MovingTable): TableBatch {
    let batch = this.tables.get(table);
    if (!batch) {
      batch = new TableBatch(table);
      this.tables.set(table, batch);
    }
    return batch;
  }

  add(table: MovingTable, change: RowChange): void {
    this.#weight += weigh(change.before) + weigh(change.after);
    this.changes++;
    this.of(table).add(change);
  }
}

function weigh(tuple: Tuple | null): number {
  return tuple ? 2 * OVERHEAD + tuple.size : 0;
}

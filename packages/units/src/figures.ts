/** The size and load of a shard, a tenant or a table. The API rounds them. */
export interface Figures {
  bytes: number;
  rows: number;
  /** Rows a second. */
  reads: number;
  writes: number;
}

export interface TenantFigures extends Figures {
  key: string;
  shard: number;
}

/** A node's counters at one instant, from which the next measurement's rates are taken. */
export interface Baseline {
  node: string;
  /** Seconds, by the node's clock. */
  at: number;
  /** Changes when the counters start again from zero. */
  era: string;
  /** The oldest transaction that had not begun. */
  xid: string;
  /** For each schema or table. */
  counters: [oid: number, reads: number, writes: number][];
}

/** Reading a row costs about this much of what writing one does. */
const READ_COST = 0.1;

export const loadOf = ({ reads, writes }: Pick<Figures, "reads" | "writes">): number =>
  writes + reads * READ_COST;

export const noFigures = (): Figures => ({ bytes: 0, rows: 0, reads: 0, writes: 0 });

export function addTo(sum: Figures, more: Figures): Figures {
  sum.bytes += more.bytes;
  sum.rows += more.rows;
  sum.reads += more.reads;
  sum.writes += more.writes;
  return sum;
}

export const sumOf = (all: Figures[]): Figures => all.reduce(addTo, noFigures());

export function tally<Key>(sums: Map<Key, Figures>, key: Key, more: Figures): void {
  sums.set(key, addTo(sums.get(key) ?? noFigures(), more));
}

export const whole = (number: number): string => String(Math.round(number));
export const rounded = (number: number): number => Math.round(number * 100) / 100;

export type Rates = Pick<Figures, "reads" | "writes">;

/** Each counter's rise for each second. One that is new, was reset or has fallen is left out. */
export function ratesBetween(before: Baseline | undefined, after: Baseline): Map<number, Rates> {
  const rates = new Map<number, Rates>();
  if (before?.era !== after.era || after.at <= before.at) return rates;
  const seconds = after.at - before.at;
  const earlier = new Map(before.counters.map(([oid, ...counts]) => [oid, counts]));
  for (const [oid, reads, writes] of after.counters) {
    const [read, written] = earlier.get(oid) ?? [Number.NaN, Number.NaN];
    if (reads >= read && writes >= written)
      rates.set(oid, { reads: (reads - read) / seconds, writes: (writes - written) / seconds });
  }
  return rates;
}

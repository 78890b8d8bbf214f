/** Blocks `first` up to `end`. A null end is open, and covers whatever the table grows by. */
export interface Range {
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

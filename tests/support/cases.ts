/** Awkward tables as data, for any test that moves them. */
export interface Case {
  name: string;
  /** Makes the tables and their first rows. */
  setup: string;
  /** The transactions of round `n`, from 1 up. They give the same rows wherever they run. */
  changes(n: number): string[];
}

/** An expression for 6,400 characters that do not compress, and so are stored out of line. */
export const toasted = (seed: string | number) =>
  `(select string_agg(md5(${seed} || '/' || piece), '' order by piece) from generate_series(1, 200) piece)`;

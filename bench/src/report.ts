export function median(values: number[]): number {
  return percentile(values, 0.5);
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share + 0.5)] ?? Number.NaN;
}

const show = (value: number) =>
  Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en") : value.toPrecision(3);

/** Prints the median and range of each series. With `subject`, also the ratio of its median to each other one's. */
export function report(
  title: string,
  unit: string,
  series: Record<string, number[]>,
  subject?: string,
): void {
  console.log(`\n${title}`);
  for (const [name, values] of Object.entries(series)) {
    const range = values.length > 1 ? `(${show(Math.min(...values))} to ${show(Math.max(...values))})` : "";
    const ratio =
      subject && name !== subject
        ? `${subject} / this = ${(median(series[subject] ?? []) / median(values)).toFixed(2)}`
        : "";
    console.log(
      `  ${name.padEnd(46)}${`${show(median(values))} ${unit}`.padStart(14)}  ${range.padEnd(24)}${ratio}`.trimEnd(),
    );
  }
}

/** Turns one record for each run into one series for each name. */
export function seriesOf(runs: Record<string, number>[]): Record<string, number[]> {
  const series: Record<string, number[]> = {};
  for (const [name, value] of runs.flatMap(Object.entries)) series[name] = [...(series[name] ?? []), value];
  return series;
}

/** Runs the contenders in turn, `runs` times over, so that a slow minute of the machine hits them all. */
export async function race(
  runs: number,
  contenders: Record<string, () => Promise<number>>,
): Promise<Record<string, number[]>> {
  const results: Record<string, number>[] = [];
  for (let run = 0; run < runs; run++) {
    for (const [name, measure] of Object.entries(contenders)) results.push({ [name]: await measure() });
  }
  return seriesOf(results);
}

import type { Sample } from "@reshard/contract";

const MAX_SERIES = 500;
const MAX_SAMPLES = 400;
const GAP_SECONDS = 10;

/** Halves the older half. A gap that goes passes to the next sample, so that no line is drawn across it. */
function thin(samples: Sample[]): Sample[] {
  return samples.flatMap((sample, index) => {
    if (index === 0 || index > samples.length / 2) return sample;
    if (index % 2) return [];
    const before = samples[index - 1];
    return before?.bytesPerSecond === null ? before : sample;
  });
}

/** Series of samples in bounded memory: at most one a second, and fewer the older they are. */
export class History {
  readonly #series = new Map<string, Sample[]>();

  of(id: string): Sample[] {
    return this.#series.get(id) ?? [];
  }

  add(id: string, sample: Sample): void {
    const samples = this.of(id);
    const last = samples.at(-1)?.at;
    if (last !== undefined && sample.at - last < 1) return;
    if (last !== undefined && sample.at - last > GAP_SECONDS)
      samples.push({ at: last + 1, bytesPerSecond: null, lagBytes: null });
    samples.push(sample);
    // A Map keeps the order of insertion, so its first key is the one that has been quiet the longest.
    this.#series.delete(id);
    this.#series.set(id, samples.length > MAX_SAMPLES ? thin(samples) : samples);
    const [stalest] = this.#series.keys();
    if (stalest && this.#series.size > MAX_SERIES) this.#series.delete(stalest);
  }
}

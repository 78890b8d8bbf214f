import { Gauge, Registry } from "prom-client";

export type Sample = [labels: Record<string, string>, value: number];

/** The gauges of one scrape. Being made anew each time, they keep no series of what has been removed. */
export class Gauges {
  readonly registry = new Registry();

  /** Returns the way to set its samples. Until it has one it is left out, as it would show a zero. */
  define(name: string, help: string): (...sample: Sample) => void {
    let gauge: Gauge | undefined;
    return (labels, value) => {
      const labelNames = Object.keys(labels);
      gauge ??= new Gauge({ name: `reshard_${name}`, help, labelNames, registers: [this.registry] });
      gauge.set(labels, value);
    };
  }

  add(name: string, help: string, samples: Sample[]): void {
    const set = this.define(name, help);
    for (const sample of samples) set(...sample);
  }
}

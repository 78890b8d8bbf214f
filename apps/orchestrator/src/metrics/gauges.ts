import { Gauge, Registry } from "prom-client";

export type Sample = [labels: Record<string, string>, value: number];

/** The gauges of one scrape. Being made anew each time, they keep no series of what has been removed. */
export class Gauges {
  readonly registry = new Registry();

  add(name: string, help: string, samples: Sample[]): void {
    const labelNames = Object.keys(samples[0]?.[0] ?? {});
    const gauge = new Gauge({ name: `reshard_${name}`, help, labelNames, registers: [this.registry] });
    for (const [labels, value] of samples) gauge.set(labels, value);
  }
}

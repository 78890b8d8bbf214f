import { type Closable, type Control, repeat } from "@reshard/control";
import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { Gauges } from "./gauges.ts";
import { describeMoves } from "./moves.ts";
import { survey } from "./survey.ts";

const surveyEveryMs = 5000;
const unwantedAfterMs = 15 * 60_000;

/** The metrics that are the same at every orchestrator. The nodes are surveyed only while somebody scrapes. */
export class FleetMetrics {
  readonly #control: Control;
  readonly #log: Logger;
  #surveys: Closable | undefined;
  #surveyed: Gauges | undefined;
  #wantedAt = 0;

  constructor(control: Control, log: Logger) {
    this.#control = control;
    this.#log = log;
  }

  /** Rejects if the control database does not answer. */
  async collect(): Promise<Registry[]> {
    this.#wantedAt = performance.now();
    this.#surveys ??= repeat("the survey of the nodes", surveyEveryMs, this.#log, async (signal) => {
      const wanted = performance.now() - this.#wantedAt < unwantedAfterMs;
      this.#surveyed = wanted ? await survey(this.#control, signal) : undefined;
    });

    const keyspaces = await this.#control.keyspaces.list();
    const gauges = new Gauges();
    gauges.add(
      "map_version",
      "The latest version of the map",
      keyspaces.map(({ name, version }) => [{ keyspace: name }, version]),
    );
    describeMoves(
      gauges,
      keyspaces.map(({ name }) => name),
      await this.#control.overview.standings(),
    );
    return [gauges, this.#surveyed].flatMap((part) => part?.registry ?? []);
  }

  async close(): Promise<void> {
    await this.#surveys?.close();
  }
}

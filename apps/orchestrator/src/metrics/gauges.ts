import { isFinished, stateSchema } from "@reshard/contract";
import type { Standing } from "@reshard/control";
import { sum } from "@reshard/units";
import { Gauge, Registry } from "prom-client";

export type Sample = [labels: Record<string, string>, value: number];

/** The gauges of one scrape. Being made anew each time, they keep no series of what has been removed. */
export class Gauges {
  readonly registry = new Registry();

  /** Returns a function that sets a sample. A gauge is registered at its first sample, as an empty one would show a zero. */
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

const unfinishedStates = stateSchema.options.filter((state) => !isFinished(state));

const isUnderWay = ({ state }: Standing) => state === "queued" || state === "running";
const most = (values: number[]) => values.reduce((highest, value) => Math.max(highest, value), 0);

/** No label names a move, as each new one would make new series for ever. */
export function describeMoves(gauges: Gauges, keyspaces: string[], standings: Standing[]): void {
  const byKeyspace = Map.groupBy(standings, ({ keyspace }) => keyspace);
  const each = (samples: (moves: Standing[]) => Sample[], kind = "shards"): Sample[] =>
    keyspaces.flatMap((keyspace) =>
      samples(byKeyspace.get(keyspace)?.filter((move) => move.kind === kind) ?? []).map(
        ([labels, value]): Sample => [{ keyspace, ...labels }, value],
      ),
    );
  const counted = (is: (move: Standing) => boolean, kind?: string) =>
    each((moves) => [[{}, moves.filter(is).length]], kind);
  const summed = (field: "bytes" | "totalBytes") =>
    each((moves) => [[{}, sum(moves.filter(isUnderWay), (move) => move[field])]]);

  gauges.add(
    "moves",
    "Unfinished moves",
    each((moves) =>
      unfinishedStates.map((state) => [{ state }, moves.filter((move) => move.state === state).length]),
    ),
  );
  gauges.add(
    "moves_faulty",
    "Unfinished moves that show an error",
    counted((move) => move.faulty),
  );
  gauges.add(
    "moves_unattended",
    "Moves that should have a worker and have none",
    counted(({ held, state }) => !held && state !== "paused" && state !== "failed"),
  );
  gauges.add(
    "moves_throttled",
    "Moves that a brake holds back",
    counted((move) => isUnderWay(move) && move.throttled),
  );
  gauges.add(
    "moves_mismatched",
    "Unfinished moves whose copies were found to differ",
    counted((move) => move.mismatched),
  );
  gauges.add(
    "move_phase_seconds",
    "The longest that a queued or running move has been in the phase",
    each((moves) =>
      [...Map.groupBy(moves.filter(isUnderWay), ({ phase }) => phase)].map(([phase, group]) => [
        { phase },
        most(group.map((move) => move.phaseSeconds)),
      ]),
    ),
  );
  gauges.add("move_copied_bytes", "What the moves under way have copied", summed("bytes"));
  gauges.add("move_size_bytes", "What the moves under way have to copy in all", summed("totalBytes"));
  const lag = (moves: Standing[]): Sample[] => [[{}, most(moves.map((move) => move.lagBytes))]];
  gauges.add("move_lag_bytes", "The WAL that the slowest move's stream has yet to apply", each(lag));
  gauges.add("reference_lag_bytes", "The same for the feeds of reference tables", each(lag, "reference"));
  gauges.add(
    "reference_feeds_faulty",
    "Feeds of reference tables that show an error or have no worker",
    counted(({ faulty, held }) => faulty || !held, "reference"),
  );
}

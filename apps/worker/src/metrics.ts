import { type Control, moveEvents } from "@reshard/control";
import { Counter, Gauge, Histogram } from "prom-client";

const counter = (name: string, help: string) => new Counter({ name: `reshard_worker_${name}_total`, help });

/** What this process has done. Whoever serves prom-client's default registry exports them. */
export const metrics = {
  attempts: new Gauge({ name: "reshard_worker_attempts", help: "Moves and feeds that the worker holds" }),
  failures: new Counter({
    name: "reshard_worker_failures_total",
    help: "Attempts that ended in an error",
    labelNames: ["phase"],
  }),
  copiedRows: counter("copied_rows", "Rows copied"),
  copiedBytes: counter("copied_bytes", "Bytes of tables copied"),
  appliedChanges: counter("applied_changes", "Changes applied from streams"),
  pauses: new Histogram({
    name: "reshard_worker_pause_seconds",
    help: "How long writes waited in the cutovers and rollbacks that committed",
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
  }),
};

/** Returns the way to stop. */
export function timePauses(control: Pick<Control, "moves">): () => void {
  async function observe({ move: id, kind }: { move: string; kind: string }) {
    if (kind !== "switched" && kind !== "switched-back") return;
    const move = await control.moves.find(id).catch(() => undefined);
    const pauseMs = kind === "switched" ? move?.pauseMs : move?.rollbackPauseMs;
    if (typeof pauseMs === "number") metrics.pauses.observe(pauseMs / 1000);
  }
  moveEvents.on("event", observe);
  return () => moveEvents.off("event", observe);
}

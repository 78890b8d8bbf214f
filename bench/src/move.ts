import { type FleetNode, until } from "@reshard/testkit";
import { watchCpu } from "./cpu.ts";
import { report, seriesOf } from "./report.ts";
import { type Rig, settle, withTarget } from "./rig.ts";

const LONG = { timeoutMs: 3_600_000 };

export interface Moved {
  /** From the POST to the moment at which the map names the target. */
  seconds: number;
  pauseMs: number;
  /** Seconds in each phase, by the move's events. */
  phases: Record<string, number>;
  /** Seconds of CPU, by process. Those of the servers include any load. */
  cpu: Record<string, number>;
  /** Rolls back, so that the source can be moved again. */
  undo(): Promise<void>;
}

/** Moves shards of the keyspace that has the source's name, through the HTTP API. `whenReady` runs before the cutover. */
export async function move(
  rig: Rig,
  source: FleetNode,
  target: FleetNode,
  shards = [0],
  whenReady?: () => Promise<unknown>,
): Promise<Moved> {
  const { fleet } = rig;
  const readCpu = watchCpu(rig, fleet.orchestrator);
  const started = Date.now();
  const cutover = whenReady ? "manual" : "auto";
  const { id } = await fleet.must("POST", "/moves", {
    keyspace: source.name,
    shards,
    to: target.name,
    cutover,
  });
  if (whenReady) {
    await fleet.waitForMove(id, "ready", LONG);
    await whenReady();
    await fleet.must("POST", `/moves/${id}/cutover`);
    await fleet.waitForMove(id, ({ state }) => state !== "ready", LONG);
  }
  // Asking more often would take time from the move.
  const ended = async () => {
    const view = await fleet.must("GET", `/moves/${id}`);
    return ["switched", "ready", "failed"].includes(view.state) && view;
  };
  const view = await until(ended, { ...LONG, intervalMs: 200 });
  if (view.state !== "switched" || !view.verification.ok) throw new Error(await fleet.describeMove(id));
  return {
    seconds: (Date.parse(view.switchedAt) - started) / 1000,
    pauseMs: view.pauseMs,
    cpu: readCpu(),
    phases: phasesOf(await fleet.must("GET", `/moves/${id}/events`), started),
    async undo() {
      await fleet.must("POST", `/moves/${id}/rollback`);
      await fleet.waitForMove(id, "rolled-back", LONG);
    },
  };
}

function phasesOf(events: { at: string; kind: string; message: string }[], started: number) {
  const phases: Record<string, number> = {};
  let [phase, since] = ["check", started];
  for (const { at, message } of events.filter(({ kind }) => kind === "phase")) {
    phases[phase] = (phases[phase] ?? 0) + (Date.parse(at) - since) / 1000;
    [phase, since] = [message, Date.parse(at)];
    if (phase === "retain") break;
  }
  return phases;
}

/** Moves to a fresh target and back, adds the move to `moves`, and returns its seconds. */
export function timeMove(
  rig: Rig,
  source: FleetNode,
  moves: Moved[] = [],
  shards?: number[],
): Promise<number> {
  return withTarget(rig, async (target) => {
    await settle(source, target);
    const moved = await move(rig, source, target, shards);
    moves.push(moved);
    await moved.undo();
    return moved.seconds;
  });
}

export function reportProfile(moves: Moved[]): void {
  report("  reshard's phases", "s", seriesOf(moves.map(({ phases }) => phases)));
  report("  CPU used meanwhile", "s", seriesOf(moves.map(({ cpu }) => cpu)));
}

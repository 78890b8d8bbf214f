import type { MoveView, Phase } from "@reshard/contract";
import type { ApiClient } from "@reshard/contract/client";
import { copiedShare } from "@reshard/units";
import { figures, headline, nextSteps, obstacles, outcome, progressLine, status } from "../describe/move.ts";
import { bar, busyBar, emptyBar, tableBars } from "./bars.ts";
import type { Watched } from "./watch.ts";

function hasStopped({ state, finishedAt, approved, pauseRequested, options }: MoveView): boolean {
  if (finishedAt || state === "paused" || state === "failed") return true;
  // With no time to retain, cleanup follows at once.
  return state === "ready" ? !approved && !pauseRequested : state === "switched" && options.retainMs !== 0;
}

export function watchedMove(client: ApiClient, id: string): Watched<MoveView> {
  let mostLag = 0;
  return {
    noun: "move",
    read: () => client.call("GET /moves/:id", { id }),
    hasStopped,
    view(move) {
      mostLag = move.phase === "catch-up" ? Math.max(mostLag, Number(move.progress?.lagBytes ?? 0)) : 0;
      const fault = move.error && !hasStopped(move) ? ` (${move.error.code}: ${move.error.message})` : "";
      const text = status(move) + fault;
      return {
        frame: (columns) => [text, ...phaseBars(move, { columns, mostLag, stopped: hasStopped(move) })],
        steps: () => [{ key: id, text, figures: progressLine(move) }],
      };
    },
    heading: (move) => [`move ${id}`, headline(move)],
    ending: (move) => [...outcome(move), ...nextSteps(move)],
    failed: ({ state, goal }, first) =>
      state === "failed" || (goal !== first.goal && (goal === "cancel" || goal === "rollback")),
  };
}

interface Canvas {
  columns: number;
  /** The greatest lag seen in this catch-up, which is the whole of its bar. */
  mostLag: number;
  stopped: boolean;
}

const TRANSFER: Phase[] = ["check", "prepare", "copy", "index", "catch-up", "verify", "cutover"];

function phasesOf({ goal, options }: MoveView): Phase[] {
  if (goal === "cancel" || goal === "cleanup") return ["cleanup"];
  if (goal === "rollback") return [...TRANSFER.slice(1), "cleanup"];
  return options.retainMs === 0 ? [...TRANSFER, "cleanup"] : TRANSFER;
}

/** How many of the phases are behind the move. */
function passed({ phase, goal, state, switchedAt, finishedAt }: MoveView, phases: Phase[]): number {
  if (finishedAt) return phases.length;
  if (goal === "move" && switchedAt) return TRANSFER.length;
  if (state === "ready") return phases.indexOf("cutover");
  return Math.max(0, phases.indexOf(phase));
}

function currentBar({ phase, progress }: MoveView, { columns, mostLag, stopped }: Canvas): string {
  if (phase === "copy" && progress) return bar(copiedShare(progress), columns);
  if (stopped) return emptyBar(columns);
  if (phase !== "catch-up" || mostLag === 0) return busyBar(columns);
  return bar(Math.min(0.99, 1 - Number(progress?.lagBytes ?? mostLag) / mostLag), columns);
}

/** A line for each phase on the way to the move's goal. */
function phaseBars(move: MoveView, canvas: Canvas): string[] {
  const { columns } = canvas;
  const phases = phasesOf(move);
  const current = passed(move, phases);
  return [
    ...obstacles(move),
    ...phases.flatMap((phase, place) => {
      const name = `  ${phase.padEnd(8)}  `;
      if (place !== current) return name + (place < current ? bar(1, columns) : emptyBar(columns)).trimEnd();
      const line = `${name}${currentBar(move, canvas)}  ${figures(move).join(", ")}`.trimEnd();
      const tables = phase === "copy" && columns >= 80 ? (move.progress?.tables ?? []) : [];
      return [line, ...tableBars(tables, columns)];
    }),
  ];
}

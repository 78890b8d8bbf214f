import type { MoveView, Phase } from "@reshard/contract";
import { copiedShare } from "@reshard/units";
import { figures, obstacles } from "../describe-move.ts";
import { bar, busyBar, emptyBar } from "./bar.ts";
import { tableBars } from "./tables.ts";

interface Canvas {
  columns: number;
  /** The greatest lag seen in this catch-up, which is the whole of its bar. */
  mostLag: number;
  resting: boolean;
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

function currentBar({ phase, progress }: MoveView, { columns, mostLag, resting }: Canvas): string {
  if (phase === "copy" && progress) return bar(copiedShare(progress), columns);
  if (resting) return emptyBar(columns);
  if (phase !== "catch-up" || mostLag === 0) return busyBar(columns);
  return bar(Math.min(0.99, 1 - Number(progress?.lagBytes ?? mostLag) / mostLag), columns);
}

/** A line for each phase on the way to the move's goal. */
export function phaseBars(move: MoveView, canvas: Canvas): string[] {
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

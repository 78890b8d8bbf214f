import type { MoveView } from "@reshard/contract";
import { type ApiClient, path } from "../client.ts";
import { headline, nextSteps, outcome, progressLine, status } from "../describe-move.ts";
import type { Watched } from "./index.ts";
import { phaseBars } from "./phases.ts";

function atRest({ state, finishedAt, approved, pauseRequested, options }: MoveView): boolean {
  if (finishedAt || state === "paused" || state === "failed") return true;
  // With no time to retain, cleanup follows at once.
  return state === "ready" ? !approved && !pauseRequested : state === "switched" && options.retainMs !== 0;
}

export function watchedMove(client: ApiClient, id: string): Watched<MoveView> {
  let mostLag = 0;
  return {
    noun: "move",
    read: () => client.get(path`/moves/${id}`),
    atRest,
    view(move) {
      mostLag = move.phase === "catch-up" ? Math.max(mostLag, Number(move.progress?.lagBytes ?? 0)) : 0;
      const fault = move.error && !atRest(move) ? ` (${move.error.code}: ${move.error.message})` : "";
      const text = status(move) + fault;
      return {
        frame: (columns) => [text, ...phaseBars(move, { columns, mostLag, resting: atRest(move) })],
        steps: () => [{ key: id, text, figures: progressLine(move) }],
      };
    },
    heading: (move) => [`move ${id}`, headline(move)],
    ending: (move) => [...outcome(move), ...nextSteps(move)],
    failed: ({ state, goal }, first) =>
      state === "failed" || (goal !== first.goal && (goal === "cancel" || goal === "rollback")),
  };
}

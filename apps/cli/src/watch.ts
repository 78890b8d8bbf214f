import { setTimeout as sleep } from "node:timers/promises";
import type { MoveView } from "@reshard/orchestrator";
import { type ApiClient, isPassing, path } from "./client.ts";
import { outcome, progressLine, status, tableBars } from "./describe-move.ts";
import { printable, printLines } from "./print.ts";

export interface WatchOptions {
  /** When to stop. By default, when the move has ended or waits for the operator. */
  until?: (move: MoveView) => boolean;
  /** Called with each reading. By default: bars on a terminal, plain lines otherwise. */
  show?: (move: MoveView, last: boolean) => void;
  signal?: AbortSignal;
}

const pollMs = 100;
const outageMs = 60_000;
const plainEveryMs = 2000;

export function atRest({ state, finishedAt, approved, pauseRequested, options }: MoveView): boolean {
  if (finishedAt || state === "paused" || state === "failed") return true;
  // With no time to retain, cleanup follows at once.
  return state === "ready" ? !approved && !pauseRequested : state === "switched" && options.retainMs !== 0;
}

/** Follows a move, also across a restart of the orchestrator, and returns its last reading. */
export async function watchMove(
  client: ApiClient,
  id: string,
  options: WatchOptions = {},
): Promise<MoveView> {
  const {
    until = atRest,
    show = process.stdout.isTTY ? showBars(process.stdout) : showLines(),
    signal,
  } = options;
  let giveUpAt = 0;
  for (; ; await sleep(pollMs, undefined, { signal })) {
    const move = await client.get<MoveView>(path`/moves/${id}`).catch((error) => {
      if (!isPassing(error) || performance.now() > giveUpAt) throw error;
    });
    if (!move) continue;
    giveUpAt = performance.now() + outageMs;
    const last = until(move);
    show(move, last);
    if (last) return move;
  }
}

const summary = (move: MoveView) => [status(move), progressLine(move)].filter(Boolean).join(": ");

/** Redraws in place. */
export function showBars(terminal: NodeJS.WriteStream): NonNullable<WatchOptions["show"]> {
  let drawn = 0;
  return (move, last) => {
    const lines = [summary(move), ...tableBars(move.progress?.tables ?? []), ...outcome(move)].map(printable);
    // A line that wraps or scrolls away cannot be redrawn.
    const fitted = last
      ? lines
      : lines.slice(0, (terminal.rows || 24) - 1).map((line) => line.slice(0, (terminal.columns || 80) - 1));
    terminal.write(`${drawn ? `\x1b[${drawn}F\x1b[J` : ""}${fitted.join("\n")}\n`);
    drawn = fitted.length;
  };
}

/** A line when the state, the phase or the error changes, and every few seconds while figures change. */
export function showLines(): NonNullable<WatchOptions["show"]> {
  let before = { step: "", line: "", at: 0 };
  return (move, last) => {
    const fault = move.error && !last ? ` (${move.error.code}: ${move.error.message})` : "";
    const now = { step: status(move) + fault, line: summary(move) + fault, at: performance.now() };
    if (now.step !== before.step || (now.line !== before.line && now.at - before.at >= plainEveryMs)) {
      printLines([now.line]);
      before = now;
    }
    if (last) printLines(outcome(move));
  };
}

import type { MoveEvent, MoveView, Phase } from "@reshard/contract";
import { spanText } from "../parts/text.ts";

const PHASES: Record<Phase, string> = {
  check: "Looks for all that could fail later",
  prepare: "Arms the fence, and makes the slot and the target's tables",
  copy: "Copies the rows",
  index: "Builds indexes and constraints",
  "catch-up": "Applies the writes made since the copy began",
  verify: "Compares checksums of both copies",
  cutover: "Pauses writes, and changes the owner",
  retain: "Keeps the old copy current, for a rollback",
  cleanup: "Drops the copy that is not the owner's",
};

/** A retry or a rollback goes through a phase again, and its times add up. */
function secondsIn({ createdAt, finishedAt }: MoveView, events: MoveEvent[]): Map<string, number> {
  const entries = [{ at: createdAt, message: "check" }, ...events.filter(({ kind }) => kind === "phase")];
  const seconds = new Map<string, number>();
  for (const [index, { at, message: phase }] of entries.entries()) {
    const end = new Date(entries[index + 1]?.at ?? finishedAt ?? Date.now());
    seconds.set(phase, (seconds.get(phase) ?? 0) + Math.max(0, Number(end) - Date.parse(at)) / 1000);
  }
  return seconds;
}

export function Timeline({ move, events }: { move: MoveView; events: MoveEvent[] | undefined }) {
  const seconds = events && secondsIn(move, events);
  return (
    <ol class="card timeline" aria-label="Phases" data-state={move.state}>
      {Object.entries(PHASES).map(([phase, meaning]) => {
        const spent = seconds?.get(phase);
        const current = phase === move.phase && !move.finishedAt;
        return (
          <li
            key={phase}
            title={meaning}
            class={spent === undefined ? "" : "passed"}
            aria-current={current ? "step" : undefined}
          >
            {phase}
            <small>{spent === undefined ? "–" : spanText(spent)}</small>
          </li>
        );
      })}
    </ol>
  );
}

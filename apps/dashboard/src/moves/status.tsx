import type { MoveView } from "@reshard/contract";
import { count, counted, duration, size } from "@reshard/units";
import { Figure } from "../parts/basics.tsx";
import { Problem, Waiting } from "../parts/notices.tsx";
import { pauseText, rateText, timeText } from "../parts/text.ts";

/** A move that has stopped keeps its last report, whose rates no longer hold. */
const liveProgress = ({ state, finishedAt, progress }: MoveView) =>
  finishedAt || state === "paused" || state === "failed" ? null : progress;

function waitOf(move: MoveView): string | undefined {
  const { state, goal, from, switchedAt, options } = move;
  const reported = liveProgress(move)?.waitingFor;
  if (state === "paused") return "an operator to resume it. Its slot holds WAL meanwhile";
  if (move.pauseRequested) return "the worker to pause";
  if (reported) return reported;
  if (state === "queued") return "a worker";
  if (state === "ready" && !move.approved) return "an operator to ask for cutover";
  if (state !== "switched" || goal !== "move" || !switchedAt) return undefined;
  const due = options.retainMs === null ? "" : ` at ${timeText(Date.parse(switchedAt) + options.retainMs)}`;
  return `cleanup${due}. Until then the old copy stays on ${from}, and the move can be rolled back`;
}

export function Notices({ move }: { move: MoveView }) {
  const wait = waitOf(move);
  const brake = liveProgress(move)?.throttled;
  return (
    <>
      {move.error && <Problem error={move.error} />}
      {wait && (
        <Waiting>
          <strong>Waiting for</strong> {wait}.
        </Waiting>
      )}
      {brake && (
        <Waiting>
          <strong>Throttled:</strong> {brake.reason} <code>{brake.brake}</code>
        </Waiting>
      )}
    </>
  );
}

export function Figures({ move }: { move: MoveView }) {
  const { progress, verification, pauseMs, rollbackPauseMs, options } = move;
  const live = liveProgress(move);
  const copying = progress?.tables.some(({ done }) => !done);
  const verdict = verification?.ok ? (verification.repaired ? "✓ Repaired" : "✓ Equal") : "✕ Different";
  return (
    <dl class="card figures">
      <Figure
        label="Copied"
        value={progress ? size(progress.bytes) : "–"}
        note={
          !!progress && (copying ? `of about ${size(progress.totalBytes)}` : counted(progress.rows, "row"))
        }
      />
      <Figure
        label="Rate"
        value={live ? rateText(live.bytesPerSecond) : "–"}
        note={!!live?.secondsLeft && `${duration(live.secondsLeft)} left in ${move.phase}`}
      />
      <Figure
        label="Lag"
        value={live?.lagBytes ? size(live.lagBytes) : "–"}
        note={!!progress && `${count(progress.changesApplied)} changes applied`}
      />
      <Figure
        label="Verification"
        value={verification ? verdict : "–"}
        note={
          verification ? `${counted(verification.rows, "row")}, ${timeText(verification.at)}` : "not verified"
        }
      />
      <Figure
        label="Write pause"
        value={pauseText(pauseMs)}
        note={
          rollbackPauseMs === null
            ? `budget ${options.maxPauseMs} ms`
            : `rollback ${pauseText(rollbackPauseMs)}`
        }
      />
    </dl>
  );
}

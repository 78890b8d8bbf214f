import type { Progress } from "@reshard/control";
import type { MoveView } from "@reshard/orchestrator";
import { count, duration, errorLines, ranges, size, table } from "./print.ts";

const maxBars = 8;

export const headline = (move: MoveView): string =>
  `${move.keyspace} shards ${ranges(move.shards)}: ${move.from} -> ${move.to}`;

export function status({ state, phase, goal, finishedAt }: MoveView): string {
  if (finishedAt) return state;
  return goal === "move" || goal === phase ? `${state}, ${phase}` : `${state}, ${phase}, toward ${goal}`;
}

export function progressLine({ progress, phase, finishedAt, state }: MoveView): string {
  if (!progress || finishedAt || state === "paused" || state === "failed") return "";
  // A copy has no figures until it has measured its tables.
  const copying = phase === "copy" && progress.totalBytes !== "0";
  return [
    copying && `${count(progress.rows)} rows, ${size(progress.bytes)} of about ${size(progress.totalBytes)}`,
    copying && progress.bytesPerSecond > 0 && `${size(progress.bytesPerSecond)}/s`,
    copying && progress.secondsLeft !== null && `${duration(progress.secondsLeft)} left`,
    phase !== "copy" &&
      progress.lagBytes !== null &&
      `${count(progress.changesApplied)} changes applied, lag ${size(progress.lagBytes)}`,
    progress.waitingFor && `waiting for ${progress.waitingFor}`,
    progress.throttled && `throttled: ${progress.throttled.reason}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** The unfinished tables first. */
export function tableBars(tables: Progress["tables"]): string[] {
  const shown =
    tables.length <= maxBars
      ? tables
      : tables.toSorted((a, b) => Number(a.done) - Number(b.done)).slice(0, maxBars);
  const rows = shown.map(({ table: name, rows, bytes, totalBytes, done }) => {
    const share = done ? 1 : Math.min(0.99, Number(bytes) / Math.max(1, Number(totalBytes)));
    return [
      `  ${name}`,
      "█".repeat(Math.floor(share * 24)).padEnd(24, "░"),
      `${Math.floor(share * 100)}%`.padStart(4),
      `${count(rows)} rows`,
    ];
  });
  return [
    ...table(rows),
    ...(tables.length > shown.length ? [`  and ${tables.length - shown.length} more tables`] : []),
  ];
}

/** What has been proved and what has gone wrong. */
export function outcome({ verification, pauseMs, rollbackPauseMs, error }: MoveView): string[] {
  const lines: string[] = [];
  if (verification) {
    const verdict = verification.ok ? `equal${verification.repaired ? " after repair" : ""}` : "different";
    lines.push(`verified ${count(verification.rows)} rows in ${verification.tables} tables: ${verdict}`);
    for (const { table: name, rows, keys } of verification.mismatches)
      lines.push(`  ${name}: ${rows} rows differed: ${keys.join(" ")}`);
  }
  if (pauseMs !== null) lines.push(`cutover paused writes for ${pauseMs.toFixed(1)} ms`);
  if (rollbackPauseMs !== null) lines.push(`rollback paused writes for ${rollbackPauseMs.toFixed(1)} ms`);
  return error ? [...lines, ...errorLines(error)] : lines;
}

function handoverLine(name: string, positions: MoveView["handover"]): string[] {
  if (!positions) return [];
  const { from, to } = positions;
  return [`${name}: writes end at ${from.lsn} on ${from.node}, and start at ${to.lsn} on ${to.node}`];
}

export function describeBrakes({ options }: MoveView): string[] {
  const { maxBytesPerSecond, maxReplicaLagMs, minFreeSpace } = options;
  return table([
    ["connections", options.connections],
    ["bytes per second", maxBytesPerSecond ? size(maxBytesPerSecond) : "off"],
    ["replica lag", maxReplicaLagMs ? duration(maxReplicaLagMs / 1000) : "off"],
    ["retained WAL", size(options.maxRetainedWal)],
    ["free space", minFreeSpace ? size(minFreeSpace) : "off"],
    ["ignored standbys", options.ignoreStandbys?.join(", ") || "none"],
  ]);
}

export function nextSteps({ id, state, approved }: MoveView): string[] {
  const verbs: Partial<Record<typeof state, string[]>> = {
    ready: approved ? [] : ["cutover", "cancel"],
    switched: ["cleanup", "rollback"],
    paused: ["resume"],
    failed: ["resume"],
  };
  return (verbs[state] ?? []).map((verb, index) => `${index ? "  or" : "next"}: reshard move ${verb} ${id}`);
}

export function describeMove(move: MoveView): string[] {
  const progress = progressLine(move);
  return [
    `move ${move.id}`,
    headline(move),
    progress ? `${status(move)}: ${progress}` : status(move),
    ...(move.phase === "copy" ? tableBars(move.progress?.tables ?? []) : []),
    ...outcome(move),
    ...handoverLine("cutover", move.handover),
    ...handoverLine("rollback", move.rollbackHandover),
    ...nextSteps(move),
  ];
}

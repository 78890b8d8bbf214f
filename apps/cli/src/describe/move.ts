import type { MoveView, State, Verb } from "@reshard/contract";
import { counted, duration, ranges, size } from "@reshard/units";
import { errorLines, table } from "../print.ts";
import { tableBars } from "../watch/bars.ts";

export const headline = (move: MoveView): string =>
  `${move.keyspace} shards ${ranges(move.shards)}: ${move.from} -> ${move.to}`;

export function status({ state, phase, goal, finishedAt }: MoveView): string {
  if (finishedAt) return state;
  return goal === "move" || goal === phase ? `${state}, ${phase}` : `${state}, ${phase}, toward ${goal}`;
}

const atWork = ({ finishedAt, state }: MoveView) => !finishedAt && state !== "paused" && state !== "failed";

/** The time left, the rate, and the amount or the lag. */
export function figures(move: MoveView): string[] {
  const { progress, phase } = move;
  if (!progress || !atWork(move)) return [];
  const { secondsLeft, bytesPerSecond, bytes, totalBytes, lagBytes, changesApplied } = progress;
  // A copy has no figures until it has measured its tables.
  const copying = phase === "copy" && totalBytes !== "0";
  const pacing = copying || phase === "catch-up";
  return [
    pacing && secondsLeft !== null && `${duration(secondsLeft)} left`,
    pacing && bytesPerSecond > 0 && `${size(bytesPerSecond)}/s`,
    copying && `${size(bytes)} of ${size(totalBytes)}`,
    phase !== "copy" && lagBytes !== null && `lag ${size(lagBytes)}, ${counted(changesApplied, "change")}`,
  ].filter((figure) => figure !== false);
}

/** What holds the move back. */
export function obstacles(move: MoveView): string[] {
  const { waitingFor, throttled } = (atWork(move) && move.progress) || {};
  return [
    ...(waitingFor ? [`waiting for ${waitingFor}`] : []),
    ...(throttled ? [`throttled: ${throttled.reason}`] : []),
  ];
}

export const progressLine = (move: MoveView): string => [...figures(move), ...obstacles(move)].join(", ");

/** What has been proved and what has gone wrong. */
export function outcome({ verification, pauseMs, rollbackPauseMs, error }: MoveView): string[] {
  const lines: string[] = [];
  if (verification) {
    const verdict = verification.ok ? `equal${verification.repaired ? " after repair" : ""}` : "different";
    lines.push(
      `verified ${counted(verification.rows, "row")} in ${counted(verification.tables, "table")}: ${verdict}`,
    );
    for (const { table: name, rows, keys } of verification.mismatches)
      lines.push(`  ${name}: ${counted(rows, "row")} differed: ${keys.join(" ")}`);
  }
  if (pauseMs !== null) lines.push(`cutover paused writes for ${pauseMs.toFixed(1)} ms`);
  if (rollbackPauseMs !== null) lines.push(`rollback paused writes for ${rollbackPauseMs.toFixed(1)} ms`);
  return error ? [...lines, ...errorLines(error)] : lines;
}

function handoverLine(name: string, handover: MoveView["handover"]): string[] {
  if (!handover) return [];
  const { from, to } = handover;
  return [`${name}: writes end at ${from.lsn} on ${from.node}, and start at ${to.lsn} on ${to.node}`];
}

export function describeOptions({ options }: MoveView): string[] {
  const { maxBytesPerSecond, maxReplicaLagMs, minFreeSpace, retainMs } = options;
  return table([
    ["cutover", options.cutover],
    ["longest pause", `${options.maxPauseMs} ms`],
    ["retain", retainMs === null ? "until asked" : duration(retainMs / 1000)],
    ["snapshot age", duration(options.maxSnapshotAgeMs / 1000)],
    ["publications", options.publications?.join(", ") || "none"],
    ["acknowledged", options.acknowledge.join(", ") || "none"],
    ["connections", options.connections],
    ["bytes per second", maxBytesPerSecond ? size(maxBytesPerSecond) : "off"],
    ["replica lag", maxReplicaLagMs ? duration(maxReplicaLagMs / 1000) : "off"],
    ["retained WAL", size(options.maxRetainedWal)],
    ["free space", minFreeSpace ? size(minFreeSpace) : "off"],
    ["ignored standbys", options.ignoreStandbys?.join(", ") || "none"],
  ]);
}

/** What to suggest for a move that waits for the operator, where the API says that it is possible. */
const SUGGESTIONS: Partial<Record<State, Verb[]>> = {
  ready: ["cutover", "cancel"],
  switched: ["resume", "cleanup", "rollback"],
  paused: ["resume"],
  failed: ["resume"],
};

export function nextSteps({ id, state, approved, actions }: MoveView): string[] {
  if (state === "ready" && approved) return [];
  return (SUGGESTIONS[state] ?? [])
    .filter((verb) => actions.includes(verb))
    .map((verb, index) => `${index ? "  or" : "next"}: reshard move ${verb} ${id}`);
}

export function describeMove(move: MoveView): string[] {
  const progress = progressLine(move);
  return [
    `move ${move.id}`,
    headline(move),
    progress ? `${status(move)}: ${progress}` : status(move),
    ...(move.phase === "copy" ? tableBars(move.progress?.tables ?? [], 80) : []),
    ...outcome(move),
    ...handoverLine("cutover", move.handover),
    ...handoverLine("rollback", move.rollbackHandover),
    ...nextSteps(move),
  ];
}

const NOT_SWITCHED = "The move has not switched, so this is refused unless it switches first. ";

function cleanupConsequence({ from, to, goal, phase, switchedAt }: MoveView): string {
  // Until a rollback has committed, the target owns the shards.
  const givesUp = goal === "rollback" && phase !== "cleanup";
  if (goal === "cancel" || (goal === "rollback" && !givesUp))
    return `This deletes the shards' copy on ${to}.`;
  const what = `${givesUp ? "gives up the rollback, and " : ""}deletes the shards' copy on ${from}`;
  return `${switchedAt ? "" : NOT_SWITCHED}This ${what}. After that there is no rollback.`;
}

/** What the verbs that ask first would do. */
export const consequences: Record<string, (move: MoveView) => string> = {
  cancel: ({ to }) => `This gives the move up, and deletes what it has copied to ${to}.`,
  rollback: ({ from, to, switchedAt }) =>
    `${switchedAt ? "" : NOT_SWITCHED}This switches the shards back to ${from}, and then deletes their copy on ${to}.`,
  cleanup: cleanupConsequence,
};

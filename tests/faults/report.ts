import type { Journal } from "@reshard/testkit";
import { MOVING_SHARDS, PAUSE_BUDGET_MS } from "./rig.ts";
import type { Strike } from "./run.ts";

const AFTER_KILL_MS = 2000;
/** This long after a node is back, a client may still pick a connection that died with it. */
const AFTER_CRASH_MS = 1000;

interface Outcome {
  strikes: Strike[];
  actions: string[];
  journal: Journal;
  probes: number;
  problems: string[];
  ms: number;
}

export type Report = ReturnType<typeof summarize>;

const tally = (names: string[]) =>
  Object.fromEntries([...Map.groupBy(names.toSorted(), String)].map(([name, all]) => [name, all.length]));

/** Only a crash of its node may fail a write. */
function failedWrites({ strikes, journal }: Outcome): string[] {
  const crashes = strikes.filter(({ fault }) => /crash of the (source|target)/.test(fault.kind));
  return journal.writes
    .filter(
      ({ error, began, at }) =>
        error && !crashes.some(({ since, until }) => at >= since && began <= until + AFTER_CRASH_MS),
    )
    .map(({ name, error, at }) => `write ${name} failed at ${new Date(at).toISOString()}: ${error?.message}`);
}

export function summarize(outcome: Outcome) {
  const { strikes, actions, journal, probes, problems, ms } = outcome;
  const gaps = journal.gaps({ shards: MOVING_SHARDS });
  const longestGap = (kind: string, committed?: boolean) => {
    const aimed = strikes.filter(
      ({ fault }) =>
        fault.aim &&
        fault.kind === kind &&
        [undefined, fault.aim.step.committed ?? false].includes(committed),
    );
    const measured = aimed.map(({ since, until, action, fault }) => ({
      ms: gaps.find(({ from, to }) => to >= since && from <= until)?.ms ?? Number.POSITIVE_INFINITY,
      at: `${action}, ${fault.aim?.step.name}`,
    }));
    const worst = measured.sort((a, b) => b.ms - a.ms)[0];
    return worst && { ...worst, faults: aimed.length };
  };
  return {
    seconds: Math.round(ms / 1000),
    faults: tally(strikes.map(({ fault }) => fault.kind)),
    steps: tally(strikes.flatMap(({ fault }) => fault.aim?.step.name ?? [])),
    actions: tally(actions),
    writes: journal.counts,
    probes,
    afterKill: longestGap("kill -9 of a worker"),
    afterEarlyFreeze: longestGap("SIGSTOP of a worker", false),
    afterLateFreeze: longestGap("SIGSTOP of a worker", true),
    problems: [...problems, ...failedWrites(outcome)],
  };
}

export function missedBounds({ afterKill, afterEarlyFreeze }: Report): string[] {
  return [
    (afterKill?.ms ?? 0) >= AFTER_KILL_MS && `writes stopped for ${AFTER_KILL_MS} ms or more after a kill -9`,
    (afterEarlyFreeze?.ms ?? 0) > PAUSE_BUDGET_MS && "a freeze stopped writes for longer than the budget",
  ].filter((missed) => missed !== false);
}

export function format(report: Report): string {
  const list = (title: string, counts: Record<string, number>) => [
    `${title}: ${Object.values(counts).reduce((a, b) => a + b, 0)}`,
    ...Object.entries(counts).map(([name, count]) => `${String(count).padStart(9)}  ${name}`),
  ];
  const gap = (title: string, worst: Report["afterKill"]) =>
    `  ${title}: ${worst ? `${worst.ms} ms (of ${worst.faults} faults; ${worst.at})` : "not tried"}`;
  return [
    ...list("Faults", report.faults),
    ...list("Of them, aimed at a step of the cutover", report.steps),
    ...list("Operator's actions", report.actions),
    ...list("Writes", report.writes),
    `Probes for a second owner: ${report.probes}`,
    "Longest gap in writes to a moving shard",
    gap(`after a kill -9 in the cutover (must be under ${AFTER_KILL_MS} ms)`, report.afterKill),
    gap(
      `after a freeze before the commit point (the budget is ${PAUSE_BUDGET_MS} ms)`,
      report.afterEarlyFreeze,
    ),
    gap("after a freeze past the commit point", report.afterLateFreeze),
    `Took ${report.seconds} s`,
  ].join("\n");
}

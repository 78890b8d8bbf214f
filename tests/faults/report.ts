import type { Span } from "./inject.ts";
import type { Kind } from "./kinds.ts";
import type { Action } from "./operator.ts";
import type { Rig } from "./rig.ts";
import type { Fault } from "./schedule.ts";
import { MOVING_SHARDS, PAUSE_BUDGET_MS } from "./sizes.ts";

export interface Injection extends Span {
  fault: Fault;
  action: Action;
}

const AFTER_KILL_MS = 2000;
/** This long after a node is back, a client may still pick a connection that died with it. */
const AFTER_CRASH_MS = 1000;

/** The kinds after which the gap in writes is measured. */
export const GAP_KINDS: Kind[] = ["kill -9 of a worker", "SIGSTOP of a worker"];

interface Outcome {
  injections: Injection[];
  actions: string[];
  rig: Rig;
  probes: number;
  problems: string[];
  ms: number;
}

export type Report = ReturnType<typeof summarize>;

const tally = (names: string[]) =>
  Object.fromEntries([...Map.groupBy(names.toSorted(), String)].map(([name, all]) => [name, all.length]));

/** The time, and the last fault that had injected by then. */
function describeMoment(at: number, injections: Injection[]): string {
  const index = injections.findLastIndex(({ since }) => since <= at);
  const injection = injections[index];
  const after =
    injection && `, ${at - injection.since} ms after fault ${index + 1} (${injection.fault.kind})`;
  return `at ${new Date(at).toISOString()}${after ?? ""}`;
}

/** Only a node's crash or failover may fail a write. */
function failedWrites({ injections, rig }: Outcome): string[] {
  const crashes = injections.filter(({ fault }) =>
    /(crash|failover) of the (source|target)/.test(fault.kind),
  );
  return [...rig.bank.journal.writes, ...(rig.references?.errors ?? [])]
    .filter(
      ({ error, began, at }) =>
        error && !crashes.some(({ since, until }) => at >= since && began <= until + AFTER_CRASH_MS),
    )
    .map(
      ({ name, error, at }) => `write ${name} failed ${describeMoment(at, injections)}: ${error?.message}`,
    );
}

/** Adds to a problem that ends in a write's name what its client was told, and when. */
function explain({ problems, injections, rig }: Outcome): string[] {
  const writes = new Map(
    problems.length > 0 ? rig.bank.journal.writes.map((write) => [write.name, write]) : [],
  );
  return problems.map((problem) => {
    const write = writes.get(problem.split(" ").at(-1) as string);
    if (!write) return problem;
    return `${problem}, ${write.outcome} by ${write.node ?? "a node"} ${describeMoment(write.at, injections)}`;
  });
}

export function summarize(outcome: Outcome) {
  const { injections, actions, rig, probes, ms } = outcome;
  const { journal } = rig.bank;
  const gaps = journal.gaps({ shards: MOVING_SHARDS });
  const longestGap = (kind: string, committed?: boolean) => {
    const aimed = injections.filter(
      ({ fault }) =>
        fault.step && fault.kind === kind && [undefined, fault.step.committed ?? false].includes(committed),
    );
    const measured = aimed.map(({ since, until, action, fault }) => ({
      ms: gaps.find(({ from, to }) => to >= since && from <= until)?.ms ?? Number.POSITIVE_INFINITY,
      at: `${action}, ${fault.step?.name}`,
    }));
    const worst = measured.sort((a, b) => b.ms - a.ms)[0];
    return worst && { ...worst, faults: aimed.length };
  };
  return {
    seconds: Math.round(ms / 1000),
    faults: tally(injections.map(({ fault }) => fault.kind)),
    steps: tally(injections.flatMap(({ fault }) => fault.step?.name ?? [])),
    actions: tally(actions),
    writes: journal.counts,
    ddl: rig.ddl.counts,
    referenceWrites: rig.references?.acknowledged ?? 0,
    probes,
    afterKill: longestGap("kill -9 of a worker"),
    afterEarlyFreeze: longestGap("SIGSTOP of a worker", false),
    afterLateFreeze: longestGap("SIGSTOP of a worker", true),
    problems: [...explain(outcome), ...failedWrites(outcome)],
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
    ...list("DDL statements", report.ddl),
    `Acknowledged writes to the reference table: ${report.referenceWrites}`,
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

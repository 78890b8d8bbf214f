import type { PlanMoveOptions, PlannedMove } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { type Finding, finding, ReshardError } from "@reshard/shardmap";
import pMap from "p-map";
import { propose } from "../move/start.ts";

const TARGETS_AT_ONCE = 4;
const MAX_FINDINGS = 200;

/** A plan waits for slots, where a single move is refused. */
export const isShortOfSlots = ({ code }: Finding): boolean => code === "no-free-slots";

export function distinctFindings(findings: Finding[]): Finding[] {
  const byText = new Map(findings.map((finding) => [`${finding.code} ${finding.message}`, finding]));
  return [...byText.values()].slice(0, MAX_FINDINGS);
}

/** Checks every move as if it started now. */
export async function checkMoves(
  control: Control,
  keyspace: string,
  moves: Omit<PlannedMove, "estimate">[],
  options: PlanMoveOptions,
) {
  const findings: Finding[] = [];
  const warnings: Finding[] = [];
  const seconds = new Map<string, number>();
  async function check({ id, shards, checkedAs = shards, from, to }: (typeof moves)[number]) {
    try {
      const verdict = await propose(control, { ...options, keyspace, shards: checkedAs, to, dryRun: true });
      findings.push(...verdict.findings.filter((finding) => !isShortOfSlots(finding)));
      warnings.push(...verdict.findings.filter(isShortOfSlots), ...verdict.warnings);
      seconds.set(id, verdict.estimate.seconds);
    } catch (error) {
      if (!(error instanceof ReshardError)) throw error;
      findings.push(finding(error.code, `${from} -> ${to}`, error.message, error.hint));
    }
  }
  // Two rehearsals on one node would wait for each other's uncommitted tables.
  const byTarget = Map.groupBy(moves, ({ to }) => to).values();
  await pMap(byTarget, (group) => pMap(group, check, { concurrency: 1 }), { concurrency: TARGETS_AT_ONCE });
  return { findings: distinctFindings(findings), warnings, seconds };
}

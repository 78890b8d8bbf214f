// The doctor compares the control database with the nodes. Where they differ, the nodes are right.
import type { Diagnosis, DoctorReport } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { hasCode } from "@reshard/shardmap";
import pMap from "p-map";
import { type Change, changeKeyspace } from "../keyspaces/changing.ts";
import { checkMaps, checkUnregisteredKeyspaces } from "./checks/keyspaces.ts";
import { checkHandovers, checkMoveRecords, checkOrphans } from "./checks/moves.ts";
import { checkReachable, checkStaleCopies, checkTwoOwners, checkUnfencedRows } from "./checks/nodes.ts";
import type { Problem } from "./problem.ts";
import { type FleetState, readState } from "./state.ts";

/** In the order of their repairs, as a repair can change what is right for the checks below it. */
const CHECKS: ((state: FleetState, control: Control) => Problem[] | Promise<Problem[]>)[] = [
  checkReachable,
  checkTwoOwners, // fences the node with the older epoch
  checkHandovers, // enables writes on the target
  checkUnregisteredKeyspaces, // registers them as the nodes have them
  checkMaps, // publishes the nodes' routing, home and owners
  checkMoveRecords, // brings the record up to date
  checkOrphans, // records the move for a worker to clean up, or removes what holds no data
  checkStaleCopies,
  checkUnfencedRows,
];

const MAX_REPAIR_ROUNDS = 12;
const KEYSPACES_AT_ONCE = 4;
/** Long enough for other repairs to end. A keyspace that is in a slow change is reported as busy instead. */
const LOCK_WAIT_MS = 10_000;
/** The lock for repairs that belong to no known keyspace. No keyspace can have this name. */
const NO_KEYSPACE = "(none)";

const keyOf = ({ findings }: Problem) => JSON.stringify(findings.map(({ message }) => message));
const lockOf = ({ keyspace = NO_KEYSPACE }: Problem) => keyspace;

const toDiagnoses = ({ findings, repair }: Problem): Diagnosis[] =>
  findings.map((finding) => ({ ...finding, fix: repair?.description ?? null }));

/** Reads the state once, and returns each check's problems. */
export async function runChecks(control: Control): Promise<Problem[][]> {
  const state = await readState(control);
  return Promise.all(CHECKS.map((check) => check(state, control)));
}

/**
 * Runs the checks again, and keeps what both runs found: one reading can catch a healthy change halfway, but the next
 * does not catch it in the same place. An unreachable node needs no such proof, and may fail in other words each time.
 */
async function confirm(control: Control, suspected: Problem[]): Promise<Problem[][]> {
  const seen = new Set(suspected.map(keyOf));
  if (seen.size === 0) return [];
  const [unreachable = [], ...others] = await runChecks(control);
  return [unreachable, ...others.map((problems) => problems.filter((problem) => seen.has(keyOf(problem))))];
}

/** Changes nothing and takes no lock. `failures` has the errors of repairs that were just tried. */
export async function diagnose(
  control: Control,
  failures = new Map<string, string>(),
): Promise<DoctorReport> {
  const suspected = (await runChecks(control)).flat();
  // A keyspace that is being registered, changed or removed looks broken until that is over. A change that both
  // readings catch halfway holds its lock between them, so that is when the locks are read.
  const names = [...new Set(suspected.flatMap(({ keyspace }) => keyspace ?? []))];
  const holders = await control.locks.holders(names.map((name) => `keyspace ${name}` as const));
  const problems = (await confirm(control, suspected)).flat();
  const busy = names.flatMap((keyspace) => {
    const holder = holders.get(`keyspace ${keyspace}`);
    return holder && problems.some((problem) => problem.keyspace === keyspace)
      ? { keyspace, with: holder }
      : [];
  });
  const findings = problems
    .filter((problem) => !busy.some(({ keyspace }) => keyspace === problem.keyspace))
    .flatMap((problem) => {
      const failure = failures.get(keyOf(problem));
      const hint = `The fix failed: ${failure}. Remove the cause and run it again.`;
      return toDiagnoses(problem).map((diagnosis) => (failure ? { ...diagnosis, hint } : diagnosis));
    });
  return { fixed: [], findings, ...(busy.length > 0 && { busy }) };
}

/** Runs the repairs of the `wanted` problems, each keyspace's under its own lock, and reports what remains. */
export async function repair(control: Control, wanted = (_: Problem) => true): Promise<DoctorReport> {
  const repaired: Problem[] = [];
  const failures = new Map<string, string>();
  const isDue = (problem: Problem) => problem.repair && wanted(problem) && !failures.has(keyOf(problem));

  /** Each round repairs what the first check with any repair has found. */
  async function repairKeyspace(held: Change): Promise<void> {
    const isDueHere = (problem: Problem) => lockOf(problem) === held.keyspace && isDue(problem);
    for (let round = 0; round < MAX_REPAIR_ROUNDS; round++) {
      const suspected = (await runChecks(control)).flat().filter(isDueHere);
      const due = (await confirm(control, suspected)).find((problems) => problems.some(isDueHere));
      if (!due) return;
      for (const problem of due.filter(isDueHere)) {
        held.signal.throwIfAborted();
        await problem.repair?.run(held).then(
          () => repaired.push(problem),
          (error) => failures.set(keyOf(problem), messageOf(error)),
        );
      }
    }
  }

  const visited = new Set<string>();
  function visit(name: string) {
    visited.add(name);
    return changeKeyspace(control, name, "the doctor's repairs", repairKeyspace, {
      waitMs: LOCK_WAIT_MS,
    }).catch((error) => hasCode(error, "lock-timeout") || Promise.reject(error));
  }
  for (;;) {
    const names = new Set((await runChecks(control)).flat().filter(isDue).map(lockOf)).difference(visited);
    if (names.size === 0)
      return { ...(await diagnose(control, failures)), fixed: repaired.flatMap(toDiagnoses) };
    await pMap(names, visit, { concurrency: KEYSPACES_AT_ONCE });
  }
}

import type { DoctorReport } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import pMap from "p-map";
import { isLocked } from "../background.ts";
import { changeKeyspace, throwIfInterrupted } from "../keyspaces/changing.ts";
import { confirm, examine, keyOf } from "./examine.ts";
import type { Problem } from "./problem.ts";
import { diagnose, show } from "./report.ts";

const maxRounds = 12;
const keyspacesAtOnce = 4;
/** Long enough for other repairs to end. A keyspace that is in a slow change is reported as busy instead. */
const lockWaitMs = 10_000;
/** The lock under which leftovers of no known keyspace are mended. It is no valid name of one. */
const NO_KEYSPACE = "(none)";

const scopeOf = ({ keyspace = NO_KEYSPACE }: Problem) => keyspace;

/** Mends what is `wanted`, each keyspace under its own lock, and reports what remains. */
export async function mend(
  control: Control,
  wanted: (problem: Problem) => boolean = () => true,
): Promise<DoctorReport> {
  const fixed: Problem[] = [];
  const failures = new Map<string, string>();
  const isDue = (problem: Problem) => problem.fix && wanted(problem) && !failures.has(keyOf(problem));

  /** Mends the first tier that has anything to mend, and looks again. */
  async function mendKeyspace(name: string): Promise<void> {
    const isDueHere = (problem: Problem) => scopeOf(problem) === name && isDue(problem);
    for (let round = 0; round < maxRounds; round++) {
      const suspected = await examine(control);
      if (!suspected.flat().some(isDueHere)) return;
      const due = (await confirm(control, suspected)).find((tier) => tier.some(isDueHere))?.filter(isDueHere);
      if (!due) return;
      for (const problem of due) {
        throwIfInterrupted();
        await problem.fix?.run().then(
          () => fixed.push(problem),
          (error) => failures.set(keyOf(problem), messageOf(error)),
        );
      }
    }
  }

  const visited = new Set<string>();
  const visit = (name: string) => {
    visited.add(name);
    return changeKeyspace(control, name, "the doctor's repairs", () => mendKeyspace(name), {
      waitMs: lockWaitMs,
    }).catch((error) => isLocked(error) || Promise.reject(error));
  };
  for (;;) {
    const names = new Set((await examine(control)).flat().filter(isDue).map(scopeOf)).difference(visited);
    if (names.size === 0) return { ...(await diagnose(control, failures)), fixed: show(fixed) };
    await pMap(names, visit, { concurrency: keyspacesAtOnce });
  }
}

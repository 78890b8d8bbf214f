import { settingsIn } from "@reshard/contract";
import type { Balancer, Closable } from "@reshard/control";
import { type Control, repeat, Tasks } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import {
  look,
  measure,
  resumeChanges,
  startCourier,
  startMigrationRunner,
  startPlanRunner,
  together,
  upgradeNodes,
  watchNodes,
} from "@reshard/worker";
import type { Logger } from "pino";

export const startLoops = (control: Control, log: Logger): Closable[] => [
  upgradeNodes(control, log),
  resumeChanges(control, log),
  startPlanRunner(control, log),
  measureKeyspaces(control, log),
  runBalancers(control, log),
  watchSidecars(control, log),
  startCourier(control, log),
  startMigrationRunner(control, log),
  watchNodes(control, log),
  repeat("the trimming of the audit trail", 60_000, log, () => control.audit.trim()),
];

const MEASURE_EVERY_MS = 5 * 60_000;
const deafAfterMs = 3000;

function measureKeyspaces(control: Control, log: Logger): Closable {
  const tasks = new Tasks();
  const loop = repeat("the measuring of keyspaces", 15_000, log, async (signal) => {
    for (const keyspace of await control.stats.takeDue(MEASURE_EVERY_MS)) {
      await tasks.stagger(
        keyspace,
        () => measure(control, keyspace, { signal }),
        (error) => {
          if (!signal.aborted)
            log.warn({ keyspace, reason: messageOf(error) }, "a keyspace was not measured");
        },
      );
    }
  });
  return together([loop], tasks);
}

function runBalancers(control: Control, log: Logger): Closable {
  const tasks = new Tasks();
  const loop = repeat("the balancers", 500, log, async (signal) => {
    async function run(due: Balancer) {
      const outcome = await look(control, due, signal).catch((error) =>
        signal.aborted ? {} : { streak: 0, note: `its last look failed: ${messageOf(error)}` },
      );
      await control.balancers.record(due, outcome, settingsIn(due).interval);
    }
    for (const due of await control.balancers.takeDue()) {
      const { keyspace } = due;
      await tasks.stagger(
        `${keyspace} ${due.revision}`,
        () => run(due),
        (error) => log.warn({ keyspace, reason: messageOf(error) }, "a balancer's look was not recorded"),
      );
    }
  });
  return together([loop], tasks);
}

function watchSidecars(control: Control, log: Logger): Closable {
  let [since, last] = [performance.now(), performance.now()];
  const watch = repeat("the search for dead sidecars", 1000, log, async () => {
    // It may have been this process that was frozen, or cut off from the control database.
    await control.ping();
    if (performance.now() - last > deafAfterMs) since = performance.now();
    last = performance.now();
    for (const { name, keyspace, problem } of await control.sidecars.giveUp(last - since))
      log.warn({ sidecar: name, keyspace, problem }, "cutovers no longer wait for a sidecar");
  });
  return watch;
}

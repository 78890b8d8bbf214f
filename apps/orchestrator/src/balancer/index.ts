import { type Balancer, driverError, repeat } from "@reshard/control";
import { Tasks, together } from "../background.ts";
import type { Feature } from "../feature.ts";
import { look } from "./look.ts";
import { balancerRoutes } from "./routes.ts";
import { settingsIn } from "./settings.ts";

export type { BalancerView } from "./settings.ts";

export const balancer: Feature = {
  routes: balancerRoutes,
  start(control, log) {
    const tasks = new Tasks();
    const loop = repeat("the balancers", 500, log, async (signal) => {
      async function run(due: Balancer) {
        const outcome = await look(control, due, signal).catch((error) =>
          signal.aborted ? {} : { streak: 0, note: `its last look failed: ${driverError(error).message}` },
        );
        await control.balancers.record(due, outcome, settingsIn(due).interval);
      }
      for (const due of await control.balancers.takeDue()) {
        const { keyspace } = due;
        await tasks.stagger(
          `${keyspace} ${due.revision}`,
          () => run(due),
          (error) =>
            log.warn({ keyspace, reason: driverError(error).message }, "a balancer's look was not recorded"),
        );
      }
    });
    return together([loop], tasks);
  },
};

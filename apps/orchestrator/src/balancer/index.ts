import { settingsIn } from "@reshard/contract";
import { type Balancer, repeat, Tasks } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { look, together } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { balancerRoutes } from "./routes.ts";

export const balancer: Feature = {
  routes: balancerRoutes,
  start(control, log) {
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
  },
};

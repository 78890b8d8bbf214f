import { type Balancer, driverError, repeat } from "@reshard/control";
import pMap from "p-map";
import type { Feature } from "../feature.ts";
import { look } from "./look.ts";
import { balancerRoutes } from "./routes.ts";
import { settingsIn } from "./settings.ts";

export type { BalancerView } from "./settings.ts";

export const balancer: Feature = {
  routes: balancerRoutes,
  start: (control, log) =>
    repeat("the balancers", 500, log, async (signal) => {
      async function run(due: Balancer) {
        const outcome = await look(control, due, signal).catch((error) =>
          signal.aborted ? {} : { streak: 0, note: `its last look failed: ${driverError(error).message}` },
        );
        await control.balancers.record(due, outcome, settingsIn(due).interval);
      }
      await pMap(await control.balancers.takeDue(), run, { concurrency: 4 });
    }),
};

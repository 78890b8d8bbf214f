import { repeat, Tasks } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { measure, together } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { statsRoutes } from "./routes.ts";

const MEASURE_EVERY_MS = 5 * 60_000;

export const stats: Feature = {
  routes: statsRoutes,
  start(control, log) {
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
  },
};

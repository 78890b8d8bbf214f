import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Closable, type Control, repeat, Tasks } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import type { Logger } from "pino";
import { rest, together } from "../background.ts";
import { advance } from "./advance.ts";

const LOOK_MS = 150;
const IDLE_MS = 600;
const CLAIM_MS = 3000;

/** Advances each plan under way in a task of its own, so that a slow node holds up no other plan. */
export function startPlanRunner(control: Control, log: Logger): Closable {
  const runner = randomUUID();
  const tasks = new Tasks();
  const loop = repeat("the search for plans to run", LOOK_MS, log, async (signal) => {
    for (const id of await control.plans.claim(runner, CLAIM_MS)) {
      tasks.spawn(
        id,
        async () => rest((await advance(control, id)) ? 0 : IDLE_MS, signal),
        (error) => {
          log.warn({ plan: id, reason: messageOf(error) }, "a plan's step failed and will be tried again");
          return rest(CLAIM_MS, signal);
        },
      );
    }
  });
  // A step may be deep in a check, and is safe to abandon.
  return together([loop], {
    close: () => Promise.race([tasks.close(), sleep(CLAIM_MS, undefined, { ref: false })]),
  });
}

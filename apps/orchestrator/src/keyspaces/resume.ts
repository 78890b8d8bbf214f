import { type Closable, type Control, repeat } from "@reshard/control";
import type { Logger } from "pino";
import { finishHandover } from "./home/finish.ts";
import { finishChanges } from "./reshape/rows.ts";

/** Finishes the changes of rule and of home that a crash or an outage has cut short. */
export function resumeChanges(control: Control, log: Logger): Closable {
  return repeat("a change of routing or of home", 500, log, async () => {
    const tries = (await control.keyspaces.unsteady()).map((name) =>
      control.exclusively(async () => {
        await finishHandover(control, name);
        await finishChanges(control, name);
      }),
    );
    // One that cannot go on must not hold up the others.
    await Promise.allSettled(tries);
    await Promise.all(tries);
  });
}

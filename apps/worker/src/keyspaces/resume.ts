import { type Closable, type Control, repeat, Tasks } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import type { Logger } from "pino";
import { isLocked, rest, together } from "../background.ts";
import { changeKeyspace } from "./changing.ts";
import { recoverHome } from "./home/recover.ts";
import { finishChanges } from "./reshape/index.ts";

const POLL_MS = 500;

/** Finishes the changes of rule and of home that a crash or an outage has cut short, each in a task of its own. */
export function resumeChanges(control: Control, log: Logger): Closable {
  const tasks = new Tasks();
  const reasons = new Map<string, string>();
  async function resume(name: string) {
    const finish = async () => {
      await recoverHome(control, name);
      await finishChanges(control, name);
    };
    await changeKeyspace(control, name, "an unfinished change of routing or of home", finish, { waitMs: 0 });
    reasons.delete(name);
  }
  const loop = repeat("the search for unfinished changes", POLL_MS, log, async (signal) => {
    for (const keyspace of await control.keyspaces.unsteady()) {
      tasks.spawn(
        keyspace,
        () => resume(keyspace),
        (error) => {
          if (isLocked(error)) return;
          const reason = messageOf(error);
          if (reasons.get(keyspace) !== reason)
            log.warn({ keyspace, reason }, "a change of routing or of home failed and will try again");
          reasons.set(keyspace, reason);
          // Requests that wait for the keyspace's lock get their turn.
          return rest(POLL_MS, signal);
        },
      );
    }
  });
  return together([loop], tasks);
}

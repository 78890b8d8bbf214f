import { type Closable, type Control, follow } from "@reshard/control";
import type { Logger } from "pino";

/** A sidecar reports each second. After a longer gap than this, it may be this process that did not hear it. */
const DEAF_AFTER_MS = 3000;

/** Stops cutovers from waiting for a sidecar that has been silent or failing for its whole grace. */
export function expireSidecars({ changes, sidecars }: Control, log: Logger): Closable {
  let [listeningSince, checkedAt] = [0, Number.NEGATIVE_INFINITY];
  return follow("the search for dead sidecars", changes.watch(["sidecars"]), log, async () => {
    if (!(await sidecars.anyAwaited())) return undefined;
    if (performance.now() - checkedAt > DEAF_AFTER_MS) listeningSince = performance.now();
    checkedAt = performance.now();
    for (const { name, keyspace, problem } of await sidecars.giveUp(checkedAt - listeningSince))
      log.warn({ sidecar: name, keyspace, problem }, "cutovers no longer wait for a sidecar");
    return 1000;
  });
}

export const recordRates = ({ changes, rates }: Control, log: Logger): Closable =>
  follow("the recording of rates", changes.watch(["moves"]), log, async () =>
    (await rates.recordAll()) ? 2000 : undefined,
  );

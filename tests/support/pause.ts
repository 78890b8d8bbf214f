import { until } from "@reshard/testkit";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { countOf } from "./stage.ts";

/** Long enough for a test to act inside the pause. */
export const UNHURRIED = { cutover: "manual", maxPauseMs: 20_000 };

/** Sends a statement while the cutover is held at a step, and lets go once it has ended or waits for a lock. */
export async function sendAt(source, move, step, send) {
  await move.reach("ready");
  let outcome = Promise.resolve("not sent");
  const held = aimAt(source.proxy, stepNamed(step), async () => {
    let ended = false;
    outcome = send().finally(() => {
      ended = true;
    });
    const waiting = "pg_stat_activity where wait_event_type = 'Lock' and application_name !~ '^reshard'";
    await until(async () => ended || (await countOf(source, waiting)) > 0);
  });
  await move.ask("cutover");
  await held;
  await move.reach("switched");
  return outcome;
}

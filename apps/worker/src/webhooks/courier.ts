import { type Closable, type Control, repeat, Tasks } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import type { Logger } from "pino";
import { together } from "../background.ts";
import { send } from "./send.ts";

/** How long past its timeout an attempt is left to the process that began it. */
const claimSlackMs = 5000;

/** Sends what is due. Each webhook has a task of its own, so that a dead receiver holds up no other. */
export function startCourier({ webhooks }: Control, log: Logger): Closable {
  const { deliveries } = webhooks;
  const tasks = new Tasks();

  async function serve(id: string, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const receiver = await webhooks.receiver(id);
      const delivery = receiver && (await deliveries.claim(id, receiver.timeoutMs + claimSlackMs));
      if (!delivery) return;
      const reason = await send(receiver, delivery, stop);
      await deliveries.settle(delivery, reason);
      if (reason === null) continue;
      const { attempts } = delivery;
      return log.warn(
        { webhook: receiver.name, delivery: delivery.id, attempts, reason },
        "a webhook was not delivered",
      );
    }
  }

  const failed = (error: unknown) => log.warn({ reason: messageOf(error) }, "sending a webhook failed");
  const sending = repeat("the search for webhooks to send", 250, log, async (stop) => {
    for (const id of await deliveries.waiting()) tasks.spawn(id, () => serve(id, stop), failed);
  });
  const pruning = repeat("the removal of old deliveries", 3_600_000, log, () => deliveries.prune());

  return together([sending, pruning], tasks);
}

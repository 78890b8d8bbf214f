import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { secretPrefix } from "@reshard/contract";
import type { Delivery, Receiver } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import type { OperationContext } from "./runner/handlers.ts";

/** Each message has its own backoff. This keeps a receiver that is down from getting all that are due in one burst. */
const AFTER_FAILURE_MS = 250;

/** Sends a webhook's messages that are due, oldest first, up to the first that fails. */
export async function deliver(id: string, { control: { webhooks }, signal, log }: OperationContext) {
  while (!signal.aborted) {
    const receiver = await webhooks.receiver(id);
    const delivery = receiver && (await webhooks.deliveries.beginAttempt(id));
    if (!delivery) return;
    const reason = await send(receiver, delivery, signal);
    await webhooks.deliveries.endAttempt(delivery, reason);
    if (reason === null) continue;
    const { attempts } = delivery;
    log.warn(
      { webhook: receiver.name, delivery: delivery.id, attempts, reason },
      "a webhook was not delivered",
    );
    return sleep(AFTER_FAILURE_MS);
  }
}

/** The symmetric scheme of Standard Webhooks. */
export function signature(secret: string, id: string, timestamp: string, body: string): string {
  const key = Buffer.from(secret.slice(secretPrefix.length), "base64");
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

/** Returns null if the receiver took it, and otherwise why not, in words that hold nothing of the URL or the answer. */
async function send(receiver: Receiver, { id, body }: Delivery, stop: AbortSignal): Promise<string | null> {
  const timeout = AbortSignal.timeout(receiver.timeoutMs);
  try {
    const { url, secret } = receiver.open();
    const timestamp = String(Math.floor(Date.now() / 1000));
    const response = await fetch(url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "user-agent": "reshard",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": signature(secret, id, timestamp, body),
      },
      body,
      redirect: "manual",
      signal: AbortSignal.any([stop, timeout]),
    });
    response.body?.cancel().catch(() => {});
    if (response.ok) return null;
    return `answered ${response.status}${response.headers.has("location") ? ", and redirects are not followed" : ""}`;
  } catch (error) {
    if (error instanceof ReshardError)
      return "RESHARD_SECRET_KEY does not decrypt its URL and secret: set both again";
    if (timeout.aborted) return `no answer within ${receiver.timeoutMs} ms`;
    if (stop.aborted) return "the service stopped";
    const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
    return `no connection: ${cause?.code ?? (cause?.message === "bad port" ? "fetch forbids this port" : "unknown cause")}`;
  }
}

import { createHmac } from "node:crypto";
import { secretPrefix } from "@reshard/contract";
import type { Delivery, Receiver } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";

/** The symmetric scheme of Standard Webhooks. */
export function signature(secret: string, id: string, timestamp: string, body: string): string {
  const key = Buffer.from(secret.slice(secretPrefix.length), "base64");
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

/** Returns null if the receiver took it, and otherwise why not, in words that hold nothing of the URL or the answer. */
export async function send(
  receiver: Receiver,
  { id, body }: Delivery,
  stop: AbortSignal,
): Promise<string | null> {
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
    if (stop.aborted) return "the orchestrator stopped";
    const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
    return `no connection: ${cause?.code ?? (cause?.message === "bad port" ? "fetch forbids this port" : "unknown cause")}`;
  }
}

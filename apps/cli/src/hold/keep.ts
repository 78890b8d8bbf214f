import { setTimeout as sleep } from "node:timers/promises";
import type { HoldView } from "@reshard/contract";
import { ApiClient, isOrchestratorAway } from "@reshard/contract/client";
import { ReshardError } from "@reshard/shardmap/error";
import { clientSettings } from "../client.ts";

export interface KeptHold {
  /** Fires, with a `hold-lost` error, once cutovers may run although the hold was not released. */
  lost: AbortSignal;
  release(): Promise<void>;
}

/** Renews a hold until it is released or lost. */
export async function keepHold({ id, ttlMs }: HoldView): Promise<KeptHold> {
  const api = new ApiClient({ ...clientSettings(), timeoutMs: Math.min(Math.ceil(ttlMs / 2), 10_000) });

  const [lost, released] = [new AbortController(), new AbortController()];
  const over = AbortSignal.any([lost.signal, released.signal]);
  const lose = (why: string) =>
    lost.abort(
      new ReshardError("hold-lost", `The hold was lost, so cutovers may have run during the command: ${why}`),
    );

  // Counted from the request, so this process gives up no later than the hold lapses.
  let expiry: NodeJS.Timeout | undefined;
  async function renew() {
    const lapsesAt = performance.now() + ttlMs;
    await api.call("PUT /holds/:id", { id });
    clearTimeout(expiry);
    if (!over.aborted)
      expiry = setTimeout(lose, lapsesAt - performance.now(), "it could not be renewed in time");
  }
  const loseUnlessAway = (error: Error) => isOrchestratorAway(error) || lose(error.message);

  // Taking it may have waited for a cutover, which leaves its age unknown.
  await renew();
  const renewing = (async () => {
    while (await sleep(ttlMs / 5, true, { signal: over }).catch(() => false))
      await renew().catch(loseUnlessAway);
  })();

  return {
    lost: lost.signal,
    async release() {
      released.abort();
      await renewing;
      await api.call("DELETE /holds/:id", { id }).catch(loseUnlessAway);
      clearTimeout(expiry);
    },
  };
}

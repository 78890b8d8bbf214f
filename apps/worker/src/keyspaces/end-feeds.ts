import { setTimeout as sleep } from "node:timers/promises";
import type { Control, Feed } from "@reshard/control";
import { cannotConnect, removeFeed } from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";
import { throwIfInterrupted } from "./changing.ts";

const patienceMs = { polite: 20_000, forced: 3000 };

/** Ends feeds and waits for that. Call it with their keyspace's lock, or they would be started again. */
export async function endFeeds(
  control: Control,
  chosen: (feed: Feed) => boolean,
  force: boolean,
): Promise<void> {
  const remaining = async () => (await control.feeds.list()).filter(chosen);
  for (const { id } of await remaining()) await control.feeds.end(id);
  const deadline = performance.now() + patienceMs[force ? "forced" : "polite"];
  while ((await remaining()).length > 0 && performance.now() < deadline) {
    throwIfInterrupted();
    await sleep(50);
  }

  for (const feed of await remaining()) {
    if (!force) {
      throw new ReshardError(
        "feed-not-ended",
        `The stream of ${feed.keyspace}'s reference tables to node ${feed.to} has not ended: ${feed.error?.message ?? "no worker finished it in time"}`,
        "Make sure that a worker runs and can reach both nodes, and try again.",
      );
    }
    await control.feeds.abandon(feed.id);
    for (const node of [feed.from, feed.to]) {
      await removeFeed(await control.nodeAddress(node), feed.id).catch(
        (error) => cannotConnect(error) || Promise.reject(error),
      );
    }
  }
}

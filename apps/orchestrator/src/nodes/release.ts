import type { Control } from "@reshard/control";
import { forgetKeyspace, readOwnership } from "@reshard/postgres";
import { endFeeds } from "../keyspaces/end-feeds.ts";
import { atLength, cannotConnect, onNode } from "../on-node.ts";

/** Takes reshard's objects off a node that owns no shard. One that cannot be reached is left as it is. */
export async function release(control: Control, name: string): Promise<void> {
  const node = await control.nodeAddress(name);
  const ownership = await onNode(node, readOwnership).catch((error) =>
    cannotConnect(error) ? null : Promise.reject(error),
  );
  await endFeeds(control, (feed) => feed.to === name || feed.from === name, ownership === null);
  for (const { name: keyspace } of await control.keyspaces.list()) {
    if (ownership?.some((row) => row.keyspace === keyspace)) {
      await atLength(node, (client) => forgetKeyspace(client, keyspace));
    }
  }
}

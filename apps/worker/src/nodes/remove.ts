import type { Control, Feed, Node } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { atLength, ifUnreachable, onNode, readOwnership, withConnectionScope } from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";
import { changeKeyspace } from "../keyspaces/changing.ts";
import { endFeeds } from "../keyspaces/unregister.ts";
import { readUse, type Use } from "./use.ts";

const purpose = "a node's removal";

/** Forgets a node that nothing depends on. */
export async function removeNode(control: Control, name: string): Promise<Node> {
  const confirmUnused = async () => {
    const node = await control.nodes.get(name);
    refuseInUse(name, await readUse(control, name));
    return node;
  };
  await confirmUnused();
  return control.locks.hold({ on: `node ${name}`, purpose }, async (signal) => {
    await withConnectionScope({ signalFor: () => signal }, () => release(control, name, confirmUnused));
    // A move to it may have started meanwhile.
    return control.exclusively(async () => {
      const node = await confirmUnused();
      signal.throwIfAborted();
      await control.nodes.remove(name);
      return node;
    });
  });
}

/** Takes reshard's objects off a node that owns no shard. One that cannot be reached is left as it is. */
async function release(control: Control, name: string, confirmUnused: () => Promise<unknown>): Promise<void> {
  const node = await control.nodes.address(name);
  const ownership = await onNode(node, readOwnership).catch(ifUnreachable(null));
  const touches = (feed: Feed) => feed.to === name || feed.from === name;
  const feeds = (await control.feeds.list()).filter(touches);
  for (const { name: keyspace, ...definition } of await control.keyspaces.list()) {
    const isRecorded = ownership?.some((row) => row.keyspace === keyspace);
    if (!isRecorded && !feeds.some((feed) => feed.keyspace === keyspace)) continue;
    await changeKeyspace(control, keyspace, purpose, async (held) => {
      await confirmUnused();
      await endFeeds(control, held, touches, ownership === null);
      if (isRecorded) await atLength(node, layoutOf(keyspace, definition).registration.remove);
    });
  }
}

function refuseInUse(node: string, { shards, moves: [move], homeOf }: Use): void {
  if (homeOf.length > 0) {
    throw new ReshardError(
      "node-in-use",
      `Node ${node} is the home of ${homeOf.join(", ")}`,
      "Drain it with `reshard plan drain`, or name another home with `reshard keyspace home`.",
    );
  }
  if (move) throw new ReshardError("node-in-use", `Node ${node} is part of move ${move.id}`);
  if (shards.length === 0) return;
  const keyspaces = [...new Set(shards.map((shard) => shard.keyspace))].join(", ");
  throw new ReshardError(
    "node-in-use",
    `Node ${node} owns ${shards.length} shard(s) of ${keyspaces}`,
    "Move them to other nodes first.",
  );
}

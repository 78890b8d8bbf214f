import type { Control, Feed, Keyspace } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import {
  atLength,
  cannotConnect,
  ifUnreachable,
  onNode,
  readCluster,
  readOwnership,
  removeStreams,
} from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";
import { type Change, changeKeyspace } from "./changing.ts";

/** Removes what reshard keeps about a keyspace. The shards' data stays where it is. */
export function unregister(control: Control, name: string, force: boolean): Promise<Keyspace> {
  return changeKeyspace(control, name, "a keyspace's removal", (held) => forget(control, held, force));
}

async function forget(control: Control, held: Change, force: boolean): Promise<Keyspace> {
  const name = held.keyspace;
  const keyspace = await control.keyspaces.get(name);
  const [move] = await control.moves.unfinished(name);
  if (move)
    throw new ReshardError("keyspace-in-use", `Keyspace ${name} has move ${move.id}, which is ${move.state}`);
  const { nodes, failures } = await readCluster(await control.nodes.addresses(), {
    ownership: readOwnership,
  });
  for (const { error } of failures) {
    if (!cannotConnect(error)) throw error;
    const hint = "Bring the node back. If it is gone for good, force the removal, which skips it.";
    if (!force) throw new ReshardError(error.code, error.message, hint);
  }
  const involved = nodes.filter(({ ownership }) => ownership.some((row) => row.keyspace === name));
  const { registration } = layoutOf(name, keyspace);
  for (const { node } of involved) await onNode(node, registration.confirmRemovable);
  await endFeeds(control, held, () => true, force);
  for (const { node } of involved) await atLength(node, registration.remove);
  await held.publish(() => control.keyspaces.remove(name));
  return keyspace;
}

const END_WITHIN_MS = 20_000;
const FORCED_END_WITHIN_MS = 3000;

/**
 * Ends streams of reference tables, and waits until a worker has taken them off their nodes. With `force`, it does that
 * itself if no worker does. Without the keyspace's lock they would be started again.
 */
export async function endFeeds(
  { feeds, nodes, changes }: Pick<Control, "feeds" | "nodes" | "changes">,
  { keyspace, signal }: Change,
  chosen: (feed: Feed) => boolean,
  force: boolean,
): Promise<void> {
  const remaining = async () =>
    (await feeds.list()).filter((feed) => feed.keyspace === keyspace && chosen(feed));
  using watch = changes.watch(["moves"]);
  for (const { id } of await remaining()) await feeds.end(id);
  const timeout = AbortSignal.timeout(force ? FORCED_END_WITHIN_MS : END_WITHIN_MS);
  const over = AbortSignal.any([timeout, signal]);
  while (!over.aborted && (await remaining()).length > 0) await watch.next(over);
  signal.throwIfAborted();

  for (const feed of await remaining()) {
    if (!force) {
      throw new ReshardError(
        "feed-not-ended",
        `The stream of ${feed.keyspace}'s reference tables to node ${feed.to} has not ended: ${feed.error?.message ?? "no worker finished it in time"}`,
      );
    }
    await feeds.abandon(feed.id);
    for (const node of [feed.from, feed.to]) {
      await removeStreams(await nodes.address(node), feed.id).catch(ifUnreachable(null));
    }
  }
}

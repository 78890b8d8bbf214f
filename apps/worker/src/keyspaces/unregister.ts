import type { Control, Keyspace } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { atLength, cannotConnect, onNode, readOwnership } from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";
import { changeKeyspace, publish } from "./changing.ts";
import { endFeeds } from "./end-feeds.ts";

/** Removes what reshard keeps about a keyspace. The shards' data stays where it is. */
export function unregister(control: Control, name: string, force: boolean): Promise<Keyspace> {
  return changeKeyspace(control, name, "a keyspace's removal", () => forget(control, name, force));
}

async function forget(control: Control, name: string, force: boolean): Promise<Keyspace> {
  const keyspace = await control.keyspaces.get(name);
  const [move] = await control.moves.unfinished(name);
  if (move) {
    throw new ReshardError(
      "keyspace-in-use",
      `Keyspace ${name} has move ${move.id}, which is ${move.state}`,
      "Finish or cancel that move first.",
    );
  }
  const nodes = await control.nodes.addresses();
  const involved = await Promise.all(
    nodes.map((node) =>
      onNode(node, readOwnership).then(
        (rows) => (rows.some((row) => row.keyspace === name) ? [node] : []),
        (error) => {
          if (!cannotConnect(error)) throw error;
          if (force) return [];
          throw new ReshardError(
            error.code,
            error.message,
            "Bring the node back. If it is gone for good, force the removal, which skips it.",
          );
        },
      ),
    ),
  );
  const { registration } = layoutOf(name, keyspace);
  for (const node of involved.flat()) await onNode(node, registration.confirmRemovable);
  await endFeeds(control, (feed) => feed.keyspace === name, force);
  for (const node of involved.flat()) await atLength(node, registration.remove);
  await publish(control, () => control.keyspaces.remove(name));
  return keyspace;
}

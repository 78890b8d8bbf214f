import type { Control, Node } from "@reshard/control";
import { type Client, cannotConnect, identifyNode, isSameDatabase, withoutUpgrade } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

/** Judges whether a database can be this node, and returns its identity and timeline. */
export async function admit(
  control: Control,
  node: NodeAddress,
): Promise<Pick<Node, "identity" | "timeline">> {
  const others = (await control.nodes.list()).filter(({ name }) => name !== node.name);
  const { identity, timeline, version, standby } = await withoutUpgrade(node, identifyNode);
  if (version < 15) {
    throw new ReshardError(
      "version-too-old",
      `Node ${node.name} runs PostgreSQL ${version}`,
      "Upgrade it to PostgreSQL 15 or later.",
    );
  }
  if (standby)
    throw new ReshardError(
      "node-is-standby",
      `Node ${node.name} is a standby`,
      "Give the URL of its primary.",
    );
  for (const other of others.filter((other) => other.identity === identity)) {
    const twin = await control.nodeAddress(other.name);
    await withoutUpgrade(node, (client) => refuseSame(node.name, client, twin));
  }
  return { identity, timeline };
}

/** A physical clone shares its original's identity, and only a probe of both tells them apart. */
async function refuseSame(name: string, client: Client, twin: NodeAddress): Promise<void> {
  const same = await withoutUpgrade(twin, (other) => isSameDatabase(client, other)).catch((error) => {
    if (!cannotConnect(error)) throw error;
    throw new ReshardError(
      "same-database",
      `${name} has the identity of node ${twin.name}, which cannot be reached to tell whether they are one database`,
      `If ${twin.name} has a new address, change its URL. If this is a clone, make ${twin.name} reachable first.`,
    );
  });
  if (same) {
    throw new ReshardError(
      "same-database",
      `${name} is the database that is registered as node ${twin.name}`,
      `Use it under the name ${twin.name}: a database can be only one node.`,
    );
  }
}

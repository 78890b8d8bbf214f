import type { Control } from "@reshard/control";
import { depose, type NodeAddress, readMemberships, readOwnership } from "@reshard/postgres";
import { atLength } from "../on-node.ts";

/**
 * Fences the shards that a node claims and that the map gives to another at a later epoch. It needs no other
 * node, so it can run before a promoted server's address is published. Returns how many there were.
 */
export async function fenceOutdated(control: Control, node: NodeAddress): Promise<number> {
  // Maps first: a giver lets go before the map says so, so a claim that is read later is truly outdated.
  const maps = await Promise.all(
    (await control.keyspaces.list()).map(({ name }) => control.keyspaces.map(name)),
  );
  return atLength(node, async (client) => {
    const [ownership, memberships] = [await readOwnership(client), await readMemberships(client)];
    let fenced = 0;
    for (const { keyspace, shards, generation = 1 } of maps) {
      const member = memberships.find((each) => each.keyspace.name === keyspace);
      // Under another rule, a shard's number means other keys.
      if (member && (member.keyspace.generation ?? 1) !== generation) continue;
      for (const row of ownership.filter((each) => each.keyspace === keyspace && each.owned)) {
        const placed = shards[row.shard];
        if (!placed || placed.epoch <= row.epoch || placed.node === node.name) continue;
        await depose(client, row, placed.node, placed.epoch);
        fenced++;
      }
    }
    return fenced;
  });
}

/** Makes a server that a node has left, and that still takes writes, refuse all its shards. */
export function fenceAll(former: NodeAddress): Promise<void> {
  return atLength(former, async (client) => {
    for (const row of await readOwnership(client))
      if (row.owned) await depose(client, row, former.name, row.epoch + 1);
  });
}

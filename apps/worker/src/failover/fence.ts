import type { Control } from "@reshard/control";
import {
  atLength,
  fenceLostShard,
  generationOf,
  latestHome,
  onNode,
  type RowsKeyspace,
  readMembership,
  readMemberships,
  readOwnership,
} from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { type ShardMap, traitsOf } from "@reshard/shardmap";
import { adoptHome } from "../keyspaces/home/recover.ts";

/**
 * Fences the shards and reference tables that a node claims and that another has at a later epoch. It can run
 * before a promoted server's address is published. Returns how many shards there were.
 */
export async function fenceOutdated(
  control: Pick<Control, "keyspaces" | "nodes">,
  node: NodeAddress,
): Promise<number> {
  // A source gives shards up before the map says so. So with the maps read first, a claim that they contradict is outdated.
  const maps = await control.keyspaces.maps();
  return atLength(node, async (client) => {
    const [ownership, memberships] = [await readOwnership(client), await readMemberships(client)];
    let fenced = 0;
    for (const { keyspace, shards, generation = 1 } of maps) {
      const member = memberships.find((each) => each.keyspace.name === keyspace);
      // Under another rule, a shard's number means other keys.
      if (member && generationOf(member.keyspace) !== generation) continue;
      for (const row of ownership.filter((each) => each.keyspace === keyspace && each.owned)) {
        const placed = shards[row.shard];
        if (!placed || placed.epoch <= row.epoch || placed.node === node.name) continue;
        await fenceLostShard(client, row, placed.node, placed.epoch);
        fenced++;
      }
    }
    // The reference tables come last, as only they need another node to answer.
    for (const { keyspace: own } of memberships) {
      const home = homeIn(maps, own.name);
      if (own.layout.home !== node.name || !home || home === node.name) continue;
      const theirs = await onNode(await control.nodes.address(home), (there) =>
        readMembership(there, own.name),
      );
      const latest = theirs && latestHome([own, theirs.keyspace]);
      if (latest && latest.layout.home !== node.name) await adoptHome(client, latest, node.name);
    }
    return fenced;
  });
}

/** What an abandoned server has on record as the home in place of its own name. No node can be called so. */
const elsewhere = (node: string) => `${node} (at its new URL)`;

/** Makes a server that a node has left, and that still takes writes, refuse all its shards and reference tables. */
export function fenceAll(former: NodeAddress): Promise<void> {
  return atLength(former, async (client) => {
    for (const row of await readOwnership(client))
      if (row.owned) await fenceLostShard(client, row, former.name, row.epoch + 1);
    for (const { keyspace } of await readMemberships(client)) {
      if (keyspace.layout.home === former.name)
        await adoptHome(client, withHome(keyspace, elsewhere(former.name)), former.name);
    }
  });
}

/** Gives a server that `fenceAll` took the home from, and that its node now returns to, the map's home. */
export async function restoreHomes(control: Pick<Control, "keyspaces">, node: NodeAddress): Promise<void> {
  const maps = await control.keyspaces.maps();
  await atLength(node, async (client) => {
    for (const { keyspace } of await readMemberships(client)) {
      const home = homeIn(maps, keyspace.name);
      if (keyspace.layout.home === elsewhere(node.name) && home)
        await adoptHome(client, withHome(keyspace, home), node.name);
    }
  });
}

function homeIn(maps: ShardMap[], keyspace: string): string | undefined {
  const map = maps.find((each) => each.keyspace === keyspace);
  return map && traitsOf(map.layout).home;
}

function withHome(keyspace: RowsKeyspace, home: string): RowsKeyspace {
  return { ...keyspace, layout: { ...keyspace.layout, home } };
}

import type { Control, Placement } from "@reshard/control";
import { type ClaimedShard, claimShards, concedeShards } from "@reshard/layouts";
import { atLength, depose } from "@reshard/node";
import {
  ReshardError,
  refuse,
  refuseOutsideRegion,
  type ShardMap,
  schemaOf,
  shardNumbered,
} from "@reshard/shardmap";
import { ownerOf, type Picture, takePicture } from "../doctor/picture.ts";
import { changeKeyspace, publish } from "../keyspaces/changing.ts";

const hasOwner = (shard: string, node: string) =>
  new ReshardError(
    "shard-has-owner",
    `Node ${node} owns ${shard}`,
    "Only a shard that no node owns can be claimed. Move this one instead.",
  );

/** Gives shards that no node owns to one that has an older state of them. */
export async function claim(
  control: Control,
  name: string,
  keyspace: string,
  ids: number[],
): Promise<Placement[]> {
  // Taking the locks cuts short other work on the keyspace, which a claim that is refused must not do.
  await rehearse(control, name, keyspace, ids);
  const [{ locks }, purpose] = [control, "a claim" as const];
  return locks.hold({ on: `claims in ${keyspace}`, purpose }, () =>
    locks.hold({ on: `the region of ${name}`, purpose, shared: true }, () =>
      changeKeyspace(control, keyspace, purpose, () => carryOut(control, name, keyspace, ids), {
        nodes: [name],
      }),
    ),
  );
}

async function rehearse(control: Control, name: string, keyspace: string, ids: number[]) {
  const [node, map] = [await control.nodeAddress(name), await control.keyspaces.map(keyspace)];
  refuseOutsideRegion({ name: keyspace, routing: map.routing }, ids, await control.nodes.get(name));
  const picture = await takePicture(control);
  // A node that does not answer may be their owner.
  refuse(picture.silent);
  const shards = ids.map((id) => nextEpoch(picture, map, id, name));
  await atLength(node, (client) => claimShards(client, name, keyspace, shards, "rollback"));
  return { node, map, picture, shards };
}

async function carryOut(
  control: Control,
  name: string,
  keyspace: string,
  ids: number[],
): Promise<Placement[]> {
  const { node, map, picture, shards } = await rehearse(control, name, keyspace, ids);
  for (const site of picture.sites.filter((other) => other.node.name !== name)) {
    const known = new Map(
      site.ownership.flatMap((row) => (row.keyspace === keyspace ? [[row.shard, row]] : [])),
    );
    const theirs = shards.filter(({ id }) => known.has(id));
    if (theirs.length === 0) continue;
    await atLength(site.node, async (client) => {
      for (const { id, epoch } of theirs) {
        const row = known.get(id);
        if (row?.owned) await depose(client, row, name, epoch);
      }
      if (!(await concedeShards(client, keyspace, theirs, name)))
        throw hasOwner("the shards", site.node.name);
    });
  }
  await atLength(node, (client) => claimShards(client, name, keyspace, shards, "commit"));
  const placements = shards.map(({ id, epoch }) => ({ id, node: name, epoch }));
  if (shards.some(({ id, epoch }) => epoch !== map.shards[id]?.epoch))
    await publish(control, () => control.recovery.rebuildMap(keyspace, { shards: placements }));
  await control.nodes.unsettle(name);
  await control.moves.interruptOn(name, `${name} has claimed ${ids.length} shard(s) of ${keyspace}`);
  return placements;
}

/** The latest epoch that anyone knows, if it names this node and leaves it open, and otherwise the one after. */
function nextEpoch(
  picture: Picture,
  { keyspace, shards, layout }: ShardMap,
  id: number,
  node: string,
): ClaimedShard {
  const placed = shardNumbered(keyspace, shards, id);
  const known = picture.rowsOf(keyspace, id);
  const [top] = known;
  if (top?.owned && top.epoch >= placed.epoch && ownerOf(picture, keyspace, id)?.site.node.name !== node)
    throw hasOwner(`shard ${id} of ${keyspace}`, top.site.node.name);
  const latest = top && top.epoch > placed.epoch ? { node: top.owner, epoch: top.epoch } : placed;
  // A row changes only with its epoch.
  const isFenced = known.some(
    (row) => row.site.node.name === node && !row.owned && row.epoch === latest.epoch,
  );
  const epoch = latest.node === node && !isFenced ? latest.epoch : latest.epoch + 1;
  return { id, epoch, ...(layout.kind === "schemas" && { schema: schemaOf(layout, id) }) };
}

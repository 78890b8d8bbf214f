import type { Control, Placement } from "@reshard/control";
import { claimShards, concedeShards } from "@reshard/layouts";
import {
  atLength,
  fenceLostShard,
  laterPlacement,
  type MovingShard,
  Owners,
  readCluster,
  readMemberships,
  readOwnership,
  toFinding,
} from "@reshard/node";
import { ReshardError, refuse, refuseOutsideRegion, type ShardMap, shardNumbered } from "@reshard/shardmap";
import { type Change, changeKeyspace } from "../keyspaces/changing.ts";

const ANSWER_WITHIN_MS = 10_000;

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
  const purpose = "a claim";
  return control.locks.hold({ on: `the region of ${name}`, purpose, shared: true }, () =>
    changeKeyspace(control, keyspace, purpose, (held) => carryOut(control, held, name, ids), {
      nodes: [name],
    }),
  );
}

/** Refuses a claim that cannot succeed, and works out the epochs of one that can. */
async function rehearse(
  control: Pick<Control, "keyspaces" | "nodes">,
  name: string,
  keyspace: string,
  ids: number[],
) {
  const [node, map] = [await control.nodes.address(name), await control.keyspaces.map(keyspace)];
  refuseOutsideRegion({ name: keyspace, routing: map.routing }, ids, await control.nodes.get(name));
  const { nodes, failures } = await readCluster(
    await control.nodes.addresses(),
    { ownership: readOwnership, memberships: readMemberships },
    { snapshot: true, timeoutMs: ANSWER_WITHIN_MS },
  );
  // A node that does not answer may be the shards' owner.
  refuse(failures.map(toFinding));
  const owners = new Owners(nodes);
  const shards = ids.map((id) => nextEpoch(owners, map, id, name));
  await atLength(node, (client) => claimShards(client, name, map, shards, "rollback"));
  const others = nodes.map((other) => other.node).filter((other) => other.name !== name);
  return { node, others, map, owners, shards };
}

async function carryOut(
  control: Control,
  { keyspace, publish }: Change,
  name: string,
  ids: number[],
): Promise<Placement[]> {
  const { node, others, map, owners, shards } = await rehearse(control, name, keyspace, ids);
  // The other nodes hear of the new epochs first, so that no two nodes ever take the shards' writes.
  for (const other of others) {
    const rowOf = (id: number) => owners.shard(keyspace, id).rows.find((row) => row.node === other.name);
    const known = shards.filter(({ id }) => rowOf(id));
    if (known.length === 0) continue;
    await atLength(other, async (client) => {
      for (const { id, epoch } of known) {
        const row = rowOf(id);
        if (row?.owned) await fenceLostShard(client, row, name, epoch);
      }
      if (!(await concedeShards(client, keyspace, known, name))) throw hasOwner("the shards", other.name);
    });
  }
  await atLength(node, (client) => claimShards(client, name, map, shards, "commit"));
  const placements = shards.map(({ id, epoch }) => ({ id, node: name, epoch }));
  if (shards.some(({ id, epoch }) => epoch !== map.shards[id]?.epoch))
    await publish(() => control.recovery.rebuildMap(keyspace, { shards: placements }));
  await control.nodes.unsettle(name);
  await control.moves.interruptOn(name, `${name} has claimed ${ids.length} shard(s) of ${keyspace}`);
  return placements;
}

/** The epoch at which `node` gets the shard: the latest that anyone knows if that already names it, or else the next. */
function nextEpoch(owners: Owners, { keyspace, shards }: ShardMap, id: number, node: string): MovingShard {
  const placed = shardNumbered(keyspace, shards, id);
  const { rows, latest, owner } = owners.shard(keyspace, id);
  if (latest?.owned && latest.epoch >= placed.epoch && owner?.node !== node)
    throw hasOwner(`shard ${id} of ${keyspace}`, latest.node);
  const current = laterPlacement(placed, latest);
  // An ownership row changes only together with its epoch, so a node that is fenced at this one needs the next.
  const isFenced = rows.some((row) => row.node === node && !row.owned && row.epoch === current.epoch);
  const epoch = current.node === node && !isFenced ? current.epoch : current.epoch + 1;
  return { id, epoch };
}

// Who owns a shard, and which node is a keyspace's home, when the nodes' records differ. No I/O.
// Each change of hands raises an epoch, and a node can miss changes but not invent them. So the highest epoch wins.
import type { Membership, RowsKeyspace } from "../stores/members.ts";
import type { Ownership } from "../stores/ownership.ts";

/** An ownership row, with the name of the node that has it. */
export type NodeOwnership = Ownership & { node: string };

interface ShardOwnership {
  /** Every node's row, the highest epoch first. */
  rows: NodeOwnership[];
  /** A row at the highest epoch: a claimant's if there is one. Its `owner` is the node that should own the shard. */
  latest: NodeOwnership | undefined;
  /** The nodes that own the shard at the highest epoch. None in the middle of a handover, and two after a cloning. */
  claimants: NodeOwnership[];
  /** The claimant, if there is exactly one. */
  owner: NodeOwnership | undefined;
}

/** `found` is what the nodes have on record about one shard. */
export function resolveOwner(found: NodeOwnership[]): ShardOwnership {
  const rows = found.toSorted((a, b) => b.epoch - a.epoch || Number(b.owned) - Number(a.owned));
  const [latest] = rows;
  const claimants = rows.filter(({ owned, epoch }) => owned && epoch === latest?.epoch);
  return { rows, latest, claimants, owner: claimants.length === 1 ? latest : undefined };
}

/** Where a shard belongs, by the map's placement or by an ownership row, whichever is later. The map wins a tie. */
export function laterPlacement(placed: { node: string; epoch: number }, row: Ownership | undefined) {
  return row && row.epoch > placed.epoch ? { node: row.owner, epoch: row.epoch } : placed;
}

/** Of several nodes' records of one keyspace, the one that names the current home. The first wins a tie. */
export function latestHome(records: RowsKeyspace[]): RowsKeyspace | undefined {
  return records.toSorted((a, b) => (b.homeEpoch ?? 0) - (a.homeEpoch ?? 0))[0];
}

export const generationOf = ({ generation = 1 }: { generation?: number | undefined }): number => generation;

interface NodeRecords {
  node: { name: string };
  ownership: Ownership[];
  memberships: Membership[];
}

/** The rules above, applied to a reading of the cluster. */
export class Owners {
  readonly #records: Map<string, RowsKeyspace[]>;
  readonly #shards: Map<string, NodeOwnership[]>;
  /** Every node's rows, except those under an older routing rule, where a shard's number means other keys. */
  readonly rows: NodeOwnership[];

  constructor(nodes: NodeRecords[]) {
    // A node that is still getting its first shards has only a copy of another node's record.
    const members = nodes.flatMap(({ memberships }) => memberships.filter(({ firstMove }) => !firstMove));
    this.#records = Map.groupBy(
      members.map(({ keyspace }) => keyspace),
      ({ name }) => name,
    );
    this.rows = nodes.flatMap(({ node, ownership, memberships }) => {
      const outdated = memberships
        .filter(({ keyspace }) => generationOf(keyspace) < this.generation(keyspace.name))
        .map(({ keyspace }) => keyspace.name);
      return ownership
        .filter((row) => !outdated.includes(row.keyspace))
        .map((row) => ({ ...row, node: node.name }));
    });
    this.#shards = Map.groupBy(this.rows, (row) => `${row.shard} ${row.keyspace}`);
  }

  shard(keyspace: string, id: number): ShardOwnership {
    return resolveOwner(this.#shards.get(`${id} ${keyspace}`) ?? []);
  }

  /** The latest generation of the keyspace's routing that any node has. */
  generation(keyspace: string): number {
    return Math.max(1, ...(this.#records.get(keyspace) ?? []).map(generationOf));
  }

  /** A keyspace of the `rows` layout, as a node with its latest routing has it. */
  definition(keyspace: string): RowsKeyspace | undefined {
    const records = this.#records.get(keyspace) ?? [];
    return latestHome(records.filter((record) => generationOf(record) === this.generation(keyspace)));
  }

  /** The same, as a node that knows its latest home has it. */
  home(keyspace: string): RowsKeyspace | undefined {
    return latestHome(this.#records.get(keyspace) ?? []);
  }
}

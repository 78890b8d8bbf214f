export type Direction = "forward" | "backward";

export interface MovingShard {
  id: number;
  /** The shard's epoch when the move was made. */
  epoch: number;
}

export interface SchemaShard extends MovingShard {
  schema: string;
}

/** What the nodes need to know of a move. */
export interface MoveIdentity {
  id: string;
  attempt: number;
  keyspace: string;
  shards: MovingShard[];
}

/** The names of all that a move makes on a node. They follow from its id, so any process can find them. */
export function moveNames(moveId: string) {
  const tag = moveId.slice(-12);
  const prefix = `reshard_${tag}`;
  return {
    prefix,
    fence: prefix,
    /** The second half of the gate's advisory key. */
    gate: Number.parseInt(tag.slice(-7), 16),
    /** The publication and the slot. Slots belong to the server, which both nodes may share. */
    stream: (direction: Direction) => `${prefix}_${direction}`,
    /** The shard's schema on a node that has given it up. */
    retired: (shard: number) => `${prefix}_retired_${shard}`,
    /** What takes the shard's name when its copy leaves: a tombstone, or the empty schema that had the name. */
    aside: (shard: number) => `${prefix}_aside_${shard}`,
    /** `reshard.raise_attempt` reads this back from pg_stat_activity. */
    session: (attempt: number, purpose: string) => `${prefix} ${attempt} ${purpose}`,
  };
}

export type MoveNames = ReturnType<typeof moveNames>;

/** The shards with the epochs that a cutover in `direction` gives them. */
export function afterCutover(shards: MovingShard[], direction: Direction): MovingShard[] {
  return shards.map((shard) => ({ ...shard, epoch: shard.epoch + (direction === "forward" ? 1 : 2) }));
}

/** The shards with the epochs that they have until a cutover in `direction`. */
export function beforeCutover(shards: MovingShard[], direction: Direction): MovingShard[] {
  return direction === "forward" ? shards : afterCutover(shards, "forward");
}

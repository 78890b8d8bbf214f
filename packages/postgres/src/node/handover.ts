import { formatLsn, type Lsn } from "../lsn.ts";
import { afterCutover, type Direction, type MoveIdentity } from "../names.ts";
import { literal, one, type Queryable } from "../sql.ts";

export const NO_SEQUENCES = "[]";

function epochsAfter(move: MoveIdentity, direction: Direction): string {
  return JSON.stringify(afterCutover(move.shards, direction).map(({ id, epoch }) => ({ id, epoch })));
}

/** The values of the shards' sequences, read in the same round trip as the statements `before`. */
export async function readSequences(giver: Queryable, move: MoveIdentity, before = ""): Promise<string> {
  const read = `${before}select reshard.read_sequences(${literal(move.id)}) as sequences`;
  return (await one<{ sequences: string }>(giver, read)).sequences;
}

/**
 * The commit point: ends the giver's open cutover transaction, and returns its sequences' values.
 * They are read after the commit, when no new statement can reach them, but in the same round trip.
 */
export async function giveShards(
  giver: Queryable,
  move: MoveIdentity,
  direction: Direction,
  taker: { name: string; lineage: string },
  marker: Lsn,
  hasSequences: boolean,
): Promise<string> {
  const change = [move.keyspace, epochsAfter(move, direction), taker.name].map(literal).join(", ");
  const commit = `select reshard.change_owner(${change}, false);
    update reshard.streams set given_at = ${literal(formatLsn(marker))}, given_to = ${literal(taker.lineage)}
    where move = ${literal(move.id)}; commit; `;
  return hasSequences ? readSequences(giver, move, commit) : giver.query(commit).then(() => NO_SEQUENCES);
}

/** The statement that makes the taker the owner, unless it already is, and gives the position at which it became so. */
export function openShardsSql(
  move: MoveIdentity,
  direction: Direction,
  takerName: string,
  sequences: string,
): string {
  const values = [move.id, move.attempt, move.keyspace, epochsAfter(move, direction), takerName, sequences];
  return `select reshard.open_shards(${values.map(literal).join(", ")}) as opened`;
}

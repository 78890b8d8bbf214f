import { type NodeAddress, withClient } from "../connection.ts";
import { afterCutover, type Direction, type MoveIdentity, moveNames } from "../names.ts";
import { literal, one, type Queryable } from "../sql.ts";
import { raiseAttempt } from "./attempt.ts";
import { readOwnership } from "./ownership.ts";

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
  takerName: string,
  hasSequences: boolean,
): Promise<string> {
  const change = [move.keyspace, epochsAfter(move, direction), takerName].map(literal).join(", ");
  const commit = `select reshard.change_owner(${change}, false); commit; `;
  return hasSequences ? readSequences(giver, move, commit) : giver.query(commit).then(() => NO_SEQUENCES);
}

/** The statement that makes the taker the owner. It does nothing if the taker already is. */
export function openShardsSql(
  move: MoveIdentity,
  direction: Direction,
  takerName: string,
  sequences: string,
): string {
  const values = [move.id, move.attempt, move.keyspace, epochsAfter(move, direction), takerName, sequences];
  return `select reshard.open_shards(${values.map(literal).join(", ")})`;
}

/**
 * The giver's sequences if it has passed the commit point, else null. The answer is final only once
 * the attempt has been raised there: until then a COMMIT may be in flight.
 */
export async function askGiver(
  giver: Queryable,
  move: MoveIdentity,
  direction: Direction,
): Promise<string | null> {
  const [shard] = afterCutover(move.shards, direction);
  const row = (await readOwnership(giver)).find((o) => o.keyspace === move.keyspace && o.shard === shard?.id);
  if (!row || !shard || row.epoch < shard.epoch) return null;
  return readSequences(giver, move);
}

/** Finds out whether an interrupted cutover committed, and finishes its handover if it did. */
export async function settleCutover(
  move: MoveIdentity,
  giver: NodeAddress,
  taker: NodeAddress,
  direction: Direction,
  signal: AbortSignal,
): Promise<boolean> {
  const options = { signal, applicationName: moveNames(move.id).session(move.attempt, "settle") };
  const onNode = <T>(node: NodeAddress, use: (client: Queryable) => Promise<T>) =>
    withClient(node, (client) => raiseAttempt(client, move).then(() => use(client)), options);
  const sequences = await onNode(giver, (client) => askGiver(client, move, direction));
  if (sequences === null) return false;
  await onNode(taker, (client) => client.query(openShardsSql(move, direction, taker.name, sequences)));
  return true;
}

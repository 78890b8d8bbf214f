// The statements by which shards change their owner. The switchover decides when they run.
import { formatLsn, type Lsn, literal, one, type Queryable, rows } from "@reshard/postgres";
import { afterCutover, type Direction, type MoveIdentity } from "./names.ts";

/**
 * What the new owner gets beside the stream: the sequences' states and the enums' labels. Each is a JSON array that
 * stays text here, as a sequence's value may not fit a double.
 */
export interface Carried {
  sequences: string;
  enums: string;
}

export const NOTHING_CARRIED: Carried = { sequences: "[]", enums: "[]" };

function epochsAfter(move: MoveIdentity, direction: Direction): string {
  return JSON.stringify(afterCutover(move.shards, direction).map(({ id, epoch }) => ({ id, epoch })));
}

/** Leaves the sequences of a node's copy with no value to give. Returns them as they were before, with its enums. */
export function exhaustSequences(client: Queryable, move: MoveIdentity, guard: string): Promise<Carried> {
  const id = literal(move.id);
  return one(
    client,
    `${guard}; select reshard.exhaust_sequences(${id})::text as sequences, reshard.read_enums(${id})::text as enums`,
  );
}

/** What a rehearsal carries to the target: as much work as the cutover will bring, but with values that keep its sequences exhausted. */
export function readRehearsalLoad(target: Queryable, move: MoveIdentity): Promise<Carried> {
  return one(
    target,
    `select reshard.read_enums($1)::text as enums, coalesce(jsonb_agg(
       jsonb_build_object('shard', shard, 'name', name, 'value', bound, 'called', true)), '[]')::text as sequences
     from reshard.sequences($1)`,
    [move.id],
  );
}

/** Whether the node has the epoch that the cutover in `direction` gives the shards, or a later one. */
export async function hasSwitched(
  client: Queryable,
  move: MoveIdentity,
  direction: Direction,
): Promise<boolean> {
  const [shard] = afterCutover(move.shards, direction);
  const sql = "select from reshard.ownership where keyspace = $1 and shard = $2 and epoch >= $3";
  return shard !== undefined && (await rows(client, sql, [move.keyspace, shard.id, shard.epoch])).length > 0;
}

/** The commit point: ends the source's open cutover transaction, unless the statement `lastCheck` fails. */
export async function commitCutover(
  source: Queryable,
  move: MoveIdentity,
  direction: Direction,
  target: { name: string; lineage: string },
  { marker, sequences, lastCheck }: { marker: Lsn; sequences: Carried["sequences"]; lastCheck: string },
): Promise<void> {
  const change = [move.keyspace, epochsAfter(move, direction), target.name].map(literal).join(", ");
  await source.query(`select reshard.change_owner(${change}, false);
    update reshard.streams set given_at = ${literal(formatLsn(marker))}, given_to = ${literal(target.lineage)},
      sequences = ${literal(sequences)} where move = ${literal(move.id)}; ${lastCheck}; commit`);
}

/** The statement that makes the target the owner, unless it already is, and returns the LSN at which it became so. */
export function openShardsSql(
  move: MoveIdentity,
  direction: Direction,
  targetName: string,
  { sequences, enums }: Carried,
): string {
  const carried = `{"sequences": ${sequences}, "enums": ${enums}}`;
  const values = [move.id, move.attempt, move.keyspace, epochsAfter(move, direction), targetName, carried];
  return `select reshard.open_shards(${values.map(literal).join(", ")}) as opened`;
}

/** Whether the cutover in `direction` has committed on this node, and nothing has happened to the shards since. */
export async function hasJustGiven(
  client: Queryable,
  move: MoveIdentity,
  direction: Direction,
): Promise<boolean> {
  const [shard] = afterCutover(move.shards, direction);
  const sql = "select from reshard.ownership where keyspace = $1 and shard = $2 and epoch = $3 and not owned";
  return shard !== undefined && (await rows(client, sql, [move.keyspace, shard.id, shard.epoch])).length > 0;
}

// `reshard.attempts`: the latest attempt at each move. Every transaction of a worker locks and checks its row.
import { literal, type Queryable, rows, transientCause } from "@reshard/postgres";
import { type MoveIdentity, moveNames } from "../names.ts";
import { isInstalled } from "../schema/format.ts";

type Attempt = Pick<MoveIdentity, "id" | "attempt">;

/** Ends the sessions of earlier attempts, and shuts their workers out of this node for good. */
export async function raiseAttempt(client: Queryable, move: Attempt): Promise<void> {
  const { prefix } = moveNames(move.id);
  await client.query("select reshard.raise_attempt($1, $2, $3)", [move.id, move.attempt, prefix]);
}

/** Like `raiseAttempt`, but a node that has no `reshard` schema or has seen a later attempt needs nothing. */
export async function shutOutEarlierAttempts(client: Queryable, move: Attempt): Promise<void> {
  if (!(await isInstalled(client))) return;
  await raiseAttempt(client, move).catch(
    (error) => transientCause(error) === "superseded" || Promise.reject(error),
  );
}

/** The first statement of any transaction by which a worker changes a node. */
export function checkAttempt(move: Attempt): string {
  return `select reshard.check_attempt(${literal(move.id)}, ${move.attempt})`;
}

/** Like `checkAttempt`, and also refuses a node that owns the shards. */
export function checkReceiver(move: Attempt): string {
  return `select reshard.check_receiver(${literal(move.id)}, ${move.attempt})`;
}

/** Like `raiseAttempt`, but it ends no session and accepts a later attempt. It waits for the transactions in flight. */
export async function outnumberAttempt(client: Queryable, { id, attempt }: Attempt): Promise<void> {
  await client.query("update reshard.attempts set attempt = greatest(attempt, $2) where move = $1", [
    id,
    attempt + 1,
  ]);
}

/** Takes back `raiseAttempt`, unless a later attempt has come. */
export async function forgetAttempt(client: Queryable, { id, attempt }: Attempt): Promise<void> {
  await client.query("delete from reshard.attempts where move = $1 and attempt = $2", [id, attempt]);
}

/** Waits for the workers' transactions on the shards' copies, and keeps further ones out until this one ends. */
export const lockCopiesSql = (keyspace: string, shards: number[]): string =>
  `select from reshard.attempts
   where move in (select move from reshard.copies where keyspace = ${literal(keyspace)} and shard = any('{${shards}}'))
   order by move for update`;

/** The same for the streams of a keyspace's reference tables. */
export const lockReferenceStreamsSql = (keyspace: string): string =>
  `select from reshard.attempts
    where move in (select move from reshard.streams where feeds = ${literal(keyspace)}) for update`;

/** The tables that have a `move` column. */
type MoveTable =
  "attempts" | "copies" | "streams" | "objects" | "chunks" | "proofs" | "blocks" | "known_tables";

export const forgetMoveSql = (move: string, tables: MoveTable[]): string =>
  tables.map((table) => `delete from reshard.${table} where move = ${literal(move)};`).join("");

/**
 * The move's latest attempt on this node, unless its worker shows signs of life: one that is alive polls
 * each of its nodes several times a second, on its `watch` session.
 */
export async function findAbandonedAttempt(client: Queryable, id: string): Promise<number | undefined> {
  if (!(await isInstalled(client))) return undefined;
  const [found] = await rows<{ attempt: number }>(
    client,
    `select attempt from reshard.attempts where move = $1 and not exists (
       select from pg_stat_activity
       where datname = current_database() and starts_with(application_name, $2)
         and case when application_name like '% watch' then state_change else backend_start end > now() - interval '5 s')`,
    [id, `${moveNames(id).prefix} `],
  );
  return found?.attempt;
}

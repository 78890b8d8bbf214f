import { literal, type Queryable } from "@reshard/postgres";
import { type MoveIdentity, moveNames } from "./names.ts";

type Attempt = Pick<MoveIdentity, "id" | "attempt">;

/** Ends the sessions of earlier attempts, and shuts their workers out of this node for good. */
export async function raiseAttempt(client: Queryable, move: Attempt): Promise<void> {
  const { prefix } = moveNames(move.id);
  await client.query("select reshard.raise_attempt($1, $2, $3)", [move.id, move.attempt, prefix]);
}

/** The first statement of any transaction by which a worker changes a node. */
export function checkAttempt(move: Attempt): string {
  return `select reshard.check_attempt(${literal(move.id)}, ${move.attempt})`;
}

/** Like `checkAttempt`, and also refuses a node that owns the shards. */
export function checkReceiver(move: Attempt): string {
  return `select reshard.check_receiver(${literal(move.id)}, ${move.attempt})`;
}

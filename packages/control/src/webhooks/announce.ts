import type { WebhookEvent } from "@reshard/contract";
import { and, arrayContains, eq, isNull, or } from "drizzle-orm";
import { only, type Sql } from "../database.ts";
import { getKeyspace } from "../maps.ts";
import { moves } from "../schema/moves.ts";
import { deliveries, webhooks } from "../schema/webhooks.ts";

export const bodyOf = (type: string, data: object): string =>
  JSON.stringify({ type, timestamp: new Date().toISOString(), data });

function typeOf(kind: string, message: string): WebhookEvent | undefined {
  if (kind === "switched") return "move.switched";
  if (kind === "switched-back") return "move.rolled-back";
  return kind === "state" && message.startsWith("failed") ? "move.failed" : undefined;
}

/**
 * Queues a move's event for its subscribers, in the transaction that has just changed the move. A reader
 * that followed the events by id would miss some, as ids can commit out of order.
 */
export async function announce(tx: Sql, id: string, kind: string, message: string): Promise<void> {
  const type = typeOf(kind, message);
  if (!type) return;
  // The lock keeps the removal of a webhook from failing this transaction.
  const subscribers = await tx
    .select({ webhook: webhooks.id })
    .from(webhooks)
    .innerJoin(
      moves,
      and(eq(moves.id, id), or(isNull(webhooks.keyspace), eq(webhooks.keyspace, moves.keyspace))),
    )
    .where(arrayContains(webhooks.events, [type]))
    .for("key share");
  if (subscribers.length === 0) return;

  const move = only(await tx.select().from(moves).where(eq(moves.id, id)));
  const { keyspace, from, to, error } = move;
  const outcome = {
    "move.switched": { owner: to, pauseMs: move.pauseMs },
    "move.rolled-back": { owner: from, pauseMs: move.rollbackPauseMs },
    "move.failed": {
      phase: move.phase,
      error: error && { code: error.code, message: error.message, hint: error.hint },
    },
  }[type];
  const shards = move.shards.map((shard) => shard.id);
  const mapVersion = (await getKeyspace(tx, keyspace)).version;
  const body = bodyOf(type, { move: id, keyspace, shards, from, to, mapVersion, ...outcome });
  await tx.insert(deliveries).values(subscribers.map(({ webhook }) => ({ webhook, type, body })));
}

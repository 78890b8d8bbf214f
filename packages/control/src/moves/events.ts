import { EventEmitter } from "node:events";
import type { State, WebhookEvent } from "@reshard/contract";
import { and, arrayContains, eq, isNull, or, sql } from "drizzle-orm";
import { afterCommit, only, type Sql } from "../database.ts";
import { deliveries, webhooks } from "../schema/api.ts";
import { events, moves } from "../schema/moves.ts";
import { getKeyspace } from "../stores/maps.ts";

/** Tells of each event that this process has committed. */
export const moveEvents = new EventEmitter<{
  event: [{ move: string; kind: string; message: string; state?: State }];
}>();

/**
 * `state` is the state in which the move has stopped, if that is the event. The event's id is drawn under the lock
 * of the move's row, so a move's events commit in the order of their ids.
 */
export async function addEvent(
  db: Sql,
  move: string,
  kind: string,
  message: string,
  state?: State,
): Promise<void> {
  await db.execute(sql`
    insert into ${events} (move, kind, message)
    select id, ${kind}, ${message} from (select id from ${moves} where id = ${move} for no key update) locked`);
  await announce(db, move, typeOf(kind, state));
  afterCommit(db, () => moveEvents.emit("event", { move, kind, message, state }));
}

export const bodyOf = (type: string, data: object): string =>
  JSON.stringify({ type, timestamp: new Date().toISOString(), data });

function typeOf(kind: string, state?: State): WebhookEvent | undefined {
  if (kind === "switched") return "move.switched";
  if (kind === "switched-back") return "move.rolled-back";
  return state === "failed" ? "move.failed" : undefined;
}

/**
 * Queues a move's event for its subscribers, in the transaction that has just changed the move. A reader
 * that followed the events by id would miss some, as ids can commit out of order.
 */
async function announce(tx: Sql, id: string, type: WebhookEvent | undefined): Promise<void> {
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

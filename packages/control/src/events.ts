import { EventEmitter } from "node:events";
import { sql } from "drizzle-orm";
import { afterCommit, type Sql } from "./database.ts";
import { events, moves } from "./schema/moves.ts";
import { announce } from "./webhooks/announce.ts";

/** Tells of each event that this process has committed. */
export const moveEvents = new EventEmitter<{ event: [{ move: string; kind: string; message: string }] }>();

/** The id is drawn under the lock of the move's row, so a move's events commit in the order of their ids. */
export async function addEvent(db: Sql, move: string, kind: string, message: string): Promise<void> {
  await db.execute(sql`
    insert into ${events} (move, kind, message)
    select id, ${kind}, ${message} from (select id from ${moves} where id = ${move} for no key update) locked`);
  await announce(db, move, kind, message);
  afterCommit(db, () => moveEvents.emit("event", { move, kind, message }));
}

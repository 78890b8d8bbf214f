import { one, type Queryable } from "@reshard/postgres";
import { FREE_SENDERS, FREE_SLOTS } from "./slots.ts";

export interface SlotRoom {
  /** The same for all databases of one running server, which share its slots. */
  server: string;
  /** Replication slots or WAL senders, whichever are fewer. */
  free: number;
  slots: string[];
}

export function readSlotRoom(client: Queryable): Promise<SlotRoom> {
  return one(
    client,
    `select (select system_identifier from pg_control_system()) || ' ' || pg_postmaster_start_time() as server,
            least(${FREE_SLOTS}, ${FREE_SENDERS}) as free,
            array(select slot_name::text from pg_replication_slots) as slots`,
  );
}

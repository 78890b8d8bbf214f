import {
  exists,
  formatLsn,
  type Lsn,
  literal,
  type NodeAddress,
  one,
  parseLsn,
  type Queryable,
  retry,
  rows,
  sqlState,
  transientCause,
  withClient,
} from "@reshard/postgres";
import { moveNames } from "../names.ts";

export const FREE_SLOTS =
  "current_setting('max_replication_slots')::integer - (select count(*) from pg_replication_slots)::integer";
export const FREE_SENDERS =
  "current_setting('max_wal_senders')::integer - (select count(*) from pg_stat_replication)::integer";

interface Slot {
  name: string;
  /** The server has removed WAL that the slot needs. */
  lost: boolean;
  retainedBytes: string;
}

/** This database's permanent slots whose names start with `prefix`. */
export function readSlots(client: Queryable, prefix: string): Promise<Slot[]> {
  return rows(
    client,
    `select slot_name as name,
            wal_status is not distinct from 'lost' or to_jsonb(s) ->> 'invalidation_reason' is not null as lost,
            coalesce(pg_current_wal_lsn() - restart_lsn, 0)::text as "retainedBytes"
     from pg_replication_slots s
     where database = current_database() and not temporary and starts_with(slot_name, $1)`,
    [prefix],
  );
}

/** The server's max_slot_wal_keep_size in bytes, or null if it has none. A checkpoint invalidates a slot that holds more. */
export async function readSlotWalLimit(client: Queryable): Promise<bigint | null> {
  const sql = "select pg_size_bytes(current_setting('max_slot_wal_keep_size'))::text as bytes";
  const bytes = BigInt((await one<{ bytes: string }>(client, sql)).bytes);
  return bytes < 0n ? null : bytes;
}

/** Commits a message to the WAL. A stream that has passed its LSN has passed all that committed before. */
export async function emitMarker(client: Queryable): Promise<Lsn> {
  const sql = "select pg_logical_emit_message(true, 'reshard', 'marker') as lsn";
  return parseLsn((await one<{ lsn: string }>(client, sql)).lsn);
}

/** Whether the slot has a reader now that has confirmed everything up to `lsn`. */
export async function hasConfirmed(client: Queryable, slot: string, lsn: Lsn): Promise<boolean> {
  const sql =
    "select from pg_replication_slots where slot_name = $1 and active and confirmed_flush_lsn >= $2";
  return exists(client, sql, [slot, formatLsn(lsn)]);
}

const NO_SUCH_SLOT = "42704";

/** A slot or replication origin stays in use until the backend of the session that had it has exited. */
export async function whenReleased(client: Queryable, sql: string): Promise<void> {
  const shouldRetry = (error: Error) => transientCause(error) === "slot-in-use";
  await retry(() => client.query(sql), { tries: 300, firstDelayMs: 10, maxDelayMs: 10, shouldRetry });
}

/** Runs `action` on a slot if it exists, ending its reader first. `guard` is a statement that may veto it. */
async function onIdleSlot(client: Queryable, name: string, guard: string, action: string): Promise<void> {
  const slot = `pg_replication_slots where slot_name = ${literal(name)} and database = current_database()`;
  const sql = `${guard}; select pg_terminate_backend(active_pid) from ${slot} and active; select ${action} from ${slot}`;
  await whenReleased(client, sql).catch((error) => sqlState(error) === NO_SUCH_SLOT || Promise.reject(error));
}

export function dropSlot(client: Queryable, name: string, guard = ""): Promise<void> {
  return onIdleSlot(client, name, guard, "pg_drop_replication_slot(slot_name)");
}

export async function advanceSlot(client: Queryable, name: string, lsn: Lsn, guard: string): Promise<void> {
  const advance = `pg_replication_slot_advance(slot_name, greatest(confirmed_flush_lsn, ${literal(formatLsn(lsn))}))`;
  // restart_lsn goes only to the first restart point past the old confirmed_flush_lsn, so it takes a second pass.
  for (let pass = 0; pass < 2; pass++) await onIdleSlot(client, name, guard, advance);
}

/** Drops the move's slots that keep too much WAL. It checks no attempt number, as a lost slot only means copying again. */
export function dropOverfullSlots(
  node: NodeAddress,
  move: { id: string; maxRetainedWal: string },
): Promise<string[]> {
  return withClient(node, async (client) => {
    const slots = await readSlots(client, moveNames(move.id).prefix);
    const names = slots.flatMap((slot) =>
      BigInt(slot.retainedBytes) > BigInt(move.maxRetainedWal) ? slot.name : [],
    );
    for (const name of names) await dropSlot(client, name);
    return names;
  });
}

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

/** The bytes of WAL that the fullest of reshard's slots in this database keeps. */
export async function readRetainedWal(client: Queryable): Promise<number> {
  const sql = `select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::float8 as bytes
    from pg_replication_slots where database = current_database() and starts_with(slot_name, 'reshard_')`;
  return (await one<{ bytes: number }>(client, sql)).bytes;
}

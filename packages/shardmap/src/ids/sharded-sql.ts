import { nameSchema } from "../layout.ts";
import { checkEpoch, checkOrigin, ID_EPOCH, invalidId } from "./clock.ts";
import { SHARDED_BITS } from "./generators.ts";

const LOCK_CLASS = 1381190217;

/**
 * Makes `next_id()` in a shard's schema, for a column's default. Time and counter live in a sequence, which a move
 * carries along, so the new owner goes on above the old one's last ID whatever its clock says.
 *
 * Catching up with the clock takes a read and a write of the sequence, and so a lock. Rolling back the block frees that
 * at once, also on a cancel, and undoes neither the sequence nor the variable.
 */
export function shardedIdSql({
  schema,
  shard,
  epoch = ID_EPOCH,
}: {
  schema: string;
  shard: number;
  epoch?: number;
}): string {
  checkOrigin("shard", shard, SHARDED_BITS);
  checkEpoch(epoch);
  if (!nameSchema.safeParse(schema).success)
    throw invalidId("The schema has no valid name", "Name the shard's schema.");
  const quoted = `"${schema.replaceAll('"', '""')}"`;
  return `
create sequence if not exists ${quoted}.next_id_ticks;

create or replace function ${quoted}.next_id() returns bigint
language plpgsql volatile security definer set search_path = pg_catalog, ${quoted}, pg_temp as $$
declare
  clock bigint := (floor(extract(epoch from clock_timestamp()) * 1000)::bigint - ${epoch}) << ${SHARDED_BITS.counter};
  tick bigint;
begin
  begin
    perform pg_advisory_xact_lock(${LOCK_CLASS}, ${shard});
    tick := nextval('next_id_ticks');
    if tick < clock then
      tick := setval('next_id_ticks', clock);
    end if;
    raise sqlstate 'RS100';
  exception when sqlstate 'RS100' then
  end;
  -- Unlike a shift, multiplying fails on overflow.
  return (tick >> ${SHARDED_BITS.counter}) * ${1n << (SHARDED_BITS.origin + SHARDED_BITS.counter)} + ${BigInt(shard) << SHARDED_BITS.counter} + tick % ${1n << SHARDED_BITS.counter};
end $$;
`;
}

-- The first half of every gate's advisory key.
create function reshard.gate_class() returns integer
language sql immutable parallel safe return 1381190226;

-- Any role can set reshard.mover, but only a privileged one session_replication_role.
create function reshard.is_mover() returns boolean language sql stable
return current_setting('session_replication_role') = 'replica'
  and current_setting('reshard.mover', true) is not distinct from 'on';

create function reshard.refuse(
  keyspace text, shard integer, why text default 'shard %s of keyspace %s is not on this node'
) returns void
language plpgsql stable as $$
declare
  known reshard.ownership;
begin
  select * into known from reshard.ownership o where o.keyspace = refuse.keyspace and o.shard = refuse.shard;
  raise exception using
    errcode = 'RS001',
    message = format(why, shard, keyspace),
    detail = json_build_object('keyspace', keyspace, 'shard', shard, 'owner', known.owner, 'epoch', known.epoch,
      'generation', coalesce((select m.generation from reshard.members m where m.keyspace = refuse.keyspace), 1)),
    hint = 'Run the transaction again on the shard''s owner.';
end $$;

-- Takes the gate, if there is one, and only then reads the ownership row. VOLATILE gives that read
-- a fresh snapshot in READ COMMITTED. Above it, locking the row fails with 40001 if it has changed.
create function reshard.admit(keyspace text, shard integer, gate integer) returns void
language plpgsql volatile set lock_timeout = 0 as $$
begin
  if gate is not null then
    perform pg_advisory_xact_lock_shared(reshard.gate_class(), gate);
  end if;
  if gate is null or current_setting('transaction_isolation') in ('read committed', 'read uncommitted') then
    perform from reshard.ownership o where o.keyspace = admit.keyspace and o.shard = admit.shard and o.owned;
  else
    perform from reshard.ownership o where o.keyspace = admit.keyspace and o.shard = admit.shard and o.owned
      for share;
  end if;
  if not found then
    perform reshard.refuse(keyspace, shard);
  end if;
end $$;

-- For a caller whose shard is not one of this node's rule. Until a new rule is published, the one before
-- it is the latest that a client can have. No shard moves meanwhile, so there is no gate to take.
create function reshard.admit_earlier(keyspace text, shard integer, generation integer) returns void
language plpgsql stable as $$
declare
  member record;
begin
  select m.generation, m.earlier into member from reshard.members m where m.keyspace = admit_earlier.keyspace;
  if member.generation - 1 = generation and shard between 0 and 8 * length(member.earlier) - 1 then
    if get_bit(member.earlier, shard) = 1 then
      return;
    end if;
  end if;
  if member.generation is not null and member.generation is distinct from generation then
    perform reshard.refuse(keyspace, shard, 'shard %s of keyspace %s was chosen by another rule than this node has');
  end if;
  perform reshard.refuse(keyspace, shard);
end $$;

-- Starts a client's transaction on a shard. A writer takes the gate here, before any row lock.
-- Returns the node that the shard is on its way to, if any, so that a client can connect ahead of time.
create function reshard.enter(keyspace text, shard integer, writer boolean default true, generation integer default 1)
returns text
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
declare
  owned boolean;
  gate integer;
  destination text;
  ours integer;
begin
  select o.owned, c.gate, c.destination, o.generation into owned, gate, destination, ours
  from reshard.ownership o left join reshard.copies c on c.keyspace = enter.keyspace and c.shard = enter.shard
  where o.keyspace = enter.keyspace and o.shard = enter.shard;
  if ours is distinct from generation then
    perform reshard.admit_earlier(keyspace, shard, generation);
  elsif gate is not null and writer and current_setting('transaction_read_only') = 'off' then
    perform reshard.admit(keyspace, shard, gate);
  elsif owned is not true then
    perform reshard.refuse(keyspace, shard);
  end if;
  return destination;
end $$;

-- Arguments: keyspace, shard, gate, and the replica identity to restore when the trigger goes.
create function reshard.fence() returns trigger
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not reshard.is_mover() then
    perform reshard.admit(tg_argv[0], tg_argv[1]::integer, tg_argv[2]::integer);
  end if;
  return null;
end $$;

-- IMMUTABLE, so the planner calls it: a statement on a tombstone fails even if it would touch no row.
create function reshard.gone(keyspace text, shard integer) returns boolean
language plpgsql immutable security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform reshard.refuse(keyspace, shard);
end $$;

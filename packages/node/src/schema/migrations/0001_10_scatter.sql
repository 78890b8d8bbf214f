-- For a read across shards, at REPEATABLE READ. Refuses unless, in the reader's snapshot, the node owns all of
-- `shards`, and with `exactly` no others. The refusal lists where the shards in dispute are.
create function reshard.confirm(keyspace text, shards integer[], exactly boolean, generation integer) returns void
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
  disputed bigint;
  placements json;
  member record;
begin
  select m.generation, m.earlier into member from reshard.members m where m.keyspace = confirm.keyspace;
  -- `enter` admits the rule before a change until the new one is published. No shard moves meanwhile.
  if member.generation is distinct from generation then
    if exists (
      select from generate_series(0, 8 * length(member.earlier) - 1) place
      full join unnest(shards) asked (shard) on asked.shard = place
      where case when asked.shard is null then exactly and get_bit(member.earlier, place) = 1
                 else get_bit(member.earlier, place) is distinct from 1 end
    ) or member.generation - 1 is distinct from generation then
      perform reshard.refuse(keyspace, shards[1]);
    end if;
    return;
  end if;

  select count(*), json_agg(json_build_object('id', o.shard, 'node', o.owner, 'epoch', o.epoch))
                     filter (where o.shard is not null)
  into disputed, placements
  from (select * from reshard.ownership o where o.keyspace = confirm.keyspace) o
  full join unnest(shards) asked (shard) on asked.shard = o.shard
  where case when asked.shard is null then exactly and o.owned else o.owned is not true end;
  if disputed > 0 then
    raise exception using
      errcode = 'RS001',
      message = format('this node does not own the shards of keyspace %s that the reader expects', keyspace),
      detail = json_build_object('keyspace', keyspace, 'shard', shards[1], 'owner', null, 'epoch', null,
                                 'generation', generation,
                                 'placements', coalesce(placements, '[]')),
      hint = 'Divide the shards among the nodes again.';
  end if;
end $$;

-- A move records its copy before the first row arrives, and forgets it after the last has gone. So while
-- there is none, and no shard was ever taken by force, a reader need not ask of each row whether the node owns it.
create function reshard.has_copies(keyspace text) returns boolean
language plpgsql stable parallel safe security definer set search_path = pg_catalog, pg_temp as $$
begin
  return exists (select from reshard.copies c where c.keyspace = has_copies.keyspace)
    or exists (select from reshard.members m where m.keyspace = has_copies.keyspace and m.has_strays);
end $$;

-- Refuses a reader of all shards that may have missed one. The detail is how many there are.
create function reshard.confirm_count(keyspace text, known integer) returns void
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
  shards integer := (select c.shards from reshard.counts c where c.keyspace = confirm_count.keyspace);
begin
  if shards > known then
    raise exception 'keyspace % has gained a shard', keyspace using errcode = 'RS006', detail = shards;
  end if;
end $$;

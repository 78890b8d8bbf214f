-- Sleeps for the budget, then ends the cutover's transaction if it is still open. Session timeouts
-- cannot do this: each bounds one statement or one wait, not their sum.
create function reshard.bound_pause(backend integer, started timestamptz, budget_ms double precision)
returns void language plpgsql volatile as $$
begin
  raise notice 'counting';
  perform pg_sleep(budget_ms / 1000);
  perform pg_terminate_backend(pid) from pg_stat_activity where pid = backend and xact_start = started;
end $$;

create function reshard.rename_schema(old text, new text) returns void
language plpgsql volatile as $$
begin
  if exists (select from pg_namespace where nspname = old) then
    execute format('alter schema %I rename to %I', old, new);
  end if;
end $$;

-- Swaps each copy of a move with what stands aside. Renaming a schema locks none of its tables.
create function reshard.place_copies(move uuid, hidden boolean) returns void
language plpgsql volatile as $$
declare
  c record;
begin
  for c in
    update reshard.copies p set schema_name = case when hidden then p.retired_name else o.schema_name end
    from reshard.ownership o
    where p.move = place_copies.move and (o.keyspace, o.shard) = (p.keyspace, p.shard)
      and hidden = (p.schema_name = o.schema_name)
    returning o.schema_name as own_name, p.retired_name, p.aside_name
  loop
    perform reshard.rename_schema(c.own_name, case when hidden then c.retired_name else c.aside_name end);
    perform reshard.rename_schema(case when hidden then c.aside_name else c.retired_name end, c.own_name);
  end loop;
end $$;

-- `shards` is [{id, epoch}]. Each must be one epoch behind.
create function reshard.change_owner(keyspace text, shards jsonb, owner text, owned boolean) returns void
language plpgsql volatile as $$
declare
  changed integer;
begin
  update reshard.ownership o set owned = change_owner.owned, owner = change_owner.owner, epoch = s.epoch
  from jsonb_to_recordset(shards) s(id integer, epoch integer)
  where o.keyspace = change_owner.keyspace and o.shard = s.id and o.epoch = s.epoch - 1
    and o.owned <> change_owner.owned;
  get diagnostics changed = row_count;
  if changed <> jsonb_array_length(shards) then
    raise exception 'the ownership rows of keyspace % are not what the move expects', keyspace
      using errcode = 'RS003';
  end if;
end $$;

create function reshard.sequences(move uuid)
returns table (shard integer, name name, sequence regclass) language sql stable as $$
  select c.shard, s.relname, s.oid::regclass
  from reshard.copies c
  join pg_namespace n on n.nspname = c.schema_name
  join pg_depend d on d.refclassid = 'pg_namespace'::regclass and d.refobjid = n.oid
    and d.classid = 'pg_class'::regclass
  join pg_class s on s.oid = d.objid and s.relkind = 'S'
  where c.move = sequences.move
$$;

-- Values travel as text inside the JSON, as they may not fit a double.
create function reshard.read_sequences(move uuid) returns text
language plpgsql volatile as $$
declare
  s record;
  reached bigint;
  states jsonb[] := '{}';
begin
  for s in select * from reshard.sequences(move) loop
    reached := pg_sequence_last_value(s.sequence);
    if reached is null then
      execute format('select last_value from %s', s.sequence) into reached;
    end if;
    states := states || jsonb_build_object('shard', s.shard, 'name', s.name, 'reached', reached::text);
  end loop;
  return to_jsonb(states);
end $$;

-- nextval ignores the gate, so a statement that began before the commit point can still draw from
-- the old sequence. The new one starts past a gap: 10,000 values, or 1% of those left if that is less.
create function reshard.carry_sequences(move uuid, states jsonb) returns void
language sql volatile as $$
  select setval(s.sequence, (v.reached + least(10000, div(room, 100)) * p.seqincrement)::bigint)
  from jsonb_to_recordset(states) v(shard integer, name name, reached numeric)
  join reshard.sequences(move) s using (shard, name)
  join pg_sequence p on p.seqrelid = s.sequence,
  div(case when p.seqincrement > 0 then p.seqmax else p.seqmin end - v.reached, p.seqincrement) room
$$;

-- Makes this node the owner. Locking the attempt row exclusively waits out the forward stream's last
-- transaction, and the marker comes before any client's write, so the reverse stream starts there.
create function reshard.open_shards(
  move uuid, attempt integer, keyspace text, shards jsonb, node text, sequences jsonb
) returns pg_lsn language plpgsql volatile as $$
declare
  stream reshard.streams;
  joining text;
begin
  perform from reshard.attempts a where a.move = open_shards.move for update;
  perform reshard.check_attempt(move, attempt);
  if exists (
    select from reshard.ownership o join jsonb_to_recordset(shards) s(id integer, epoch integer) on o.shard = s.id
    where o.keyspace = open_shards.keyspace and o.epoch >= s.epoch
  ) then
    return (select opened_at from reshard.streams s where s.move = open_shards.move);
  end if;
  perform reshard.carry_sequences(move, sequences);
  perform reshard.change_owner(keyspace, shards, node, true);
  update reshard.members m set founder = null where m.founder = open_shards.move;
  update reshard.streams s set opened_at = pg_logical_emit_message(true, 'reshard', 'opened')
  where s.move = open_shards.move returning * into stream;
  if not found then
    raise exception 'this node holds no copy from move %', move using errcode = 'RS003';
  end if;
  foreach joining in array stream.rejoins || stream.joins loop
    begin
      execute joining;
    -- Past the commit point, a publication or a table that has gone must not keep the shards closed.
    exception when duplicate_object or undefined_object or undefined_table or undefined_column then null;
    end;
  end loop;
  return stream.opened_at;
end $$;

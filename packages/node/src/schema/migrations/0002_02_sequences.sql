-- How sequences go from one node to the other, which logical replication does not do.

-- The sequences' states as they were before this node's copy of them was exhausted.
alter table reshard.streams add column sequences jsonb;

-- `bound` is the last value that a sequence can give.
drop function reshard.sequences(uuid);
create function reshard.sequences(move uuid)
returns table (shard integer, name name, sequence regclass, bound bigint, cycles boolean)
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return query select o.shard, (select relname from pg_class where oid = o.objid), o.objid::regclass,
                      case when s.seqincrement > 0 then s.seqmax else s.seqmin end, s.seqcycle
  from reshard.objects_in_copies(move) o, lateral (select * from pg_sequence where seqrelid = o.objid offset 0) s
  where o.classid = 'pg_class'::regclass;
end $$;

-- LOCK TABLE refuses a sequence. Giving one to its owner changes nothing, and takes ACCESS EXCLUSIVE.
create function reshard.lock_sequence(sequence regclass) returns void language plpgsql volatile as $$
declare
  owner regrole := (select relowner from pg_class where oid = sequence);
begin
  if pg_has_role(owner, 'usage') then
    execute format('alter sequence %s owner to %s', sequence, owner);
  end if;
end $$;

-- The states of a move's sequences, which must be locked. One that reshard has exhausted has the state from before.
-- Of a sequence that has given no value yet, only nextval tells the next without a query of its own.
drop function reshard.read_sequences(uuid);
create function reshard.read_sequences(move uuid) returns jsonb language plpgsql volatile as $$
declare
  earlier jsonb := (select jsonb_object_agg(format('%s %s', state -> 'shard', state ->> 'name'), state)
                    from reshard.streams s, jsonb_array_elements(s.sequences) state where s.move = read_sequences.move);
begin
  return (
    select coalesce(jsonb_agg(coalesce(
      case when value = bound and not cycles then earlier -> format('%s %s', shard, name) end,
      jsonb_build_object('shard', shard, 'name', name, 'cycles', cycles, 'called', value is not null,
                         'min', p.minimum_value, 'max', p.maximum_value, 'start', p.start_value,
                         'value', coalesce(value, setval(sequence, nextval(sequence), false))))), '[]')
    from (select *, pg_sequence_last_value(sequence) as value from reshard.sequences(move) offset 0) s,
         pg_sequence_parameters(sequence) p);
end $$;

create or replace function reshard.carry_sequences(move uuid, states jsonb) returns void language plpgsql volatile as $$
declare
  schemas jsonb := reshard.schemas_by_shard(move);
  state record;
begin
  for state in
    select format('%s.%I', schemas ->> shard, name)::regclass as sequence, *
    from jsonb_to_recordset(states)
      s(shard text, name text, value bigint, called boolean, cycles boolean, min bigint, max bigint, start bigint)
  loop
    -- Exhausting a sequence may have changed these.
    if (select (minimum_value, maximum_value, start_value, cycle_option) <> (state.min, state.max, state.start, state.cycles)
        from pg_sequence_parameters(state.sequence)) then
      execute format('alter sequence %s minvalue %s maxvalue %s start %s restart %s', state.sequence,
                     state.min, state.max, state.start, case when state.cycles then 'cycle' end);
    end if;
    perform setval(state.sequence, state.value, state.called);
  end loop;
end $$;

-- No trigger fences nextval, so a copy's sequences are left with no value to give. setval alone would survive a
-- crash that loses the record of the states. After RESTART it writes to a new file, which commits with that record.
create function reshard.exhaust_sequences(move uuid) returns jsonb language plpgsql volatile as $$
declare
  live regclass[] := array(select sequence from reshard.sequences(move)
                           where cycles or pg_sequence_last_value(sequence) is distinct from bound);
  states jsonb;
  s record;
begin
  perform reshard.lock_sequence(sequence) from unnest(live) sequence;
  states := reshard.read_sequences(move);
  if cardinality(live) > 0 then
    update reshard.streams r set sequences = states where r.move = exhaust_sequences.move;
  end if;
  for s in
    select *, (select pg_has_role(relowner, 'usage') from pg_class where oid = sequence) as alterable
    from reshard.sequences(move) where cycles or pg_sequence_last_value(sequence) is distinct from bound
  loop
    if s.alterable then
      execute format('alter sequence %s no cycle restart', s.sequence);
    end if;
    perform setval(s.sequence, s.bound);
  end loop;
  return states;
end $$;

-- The same for a sequence that this transaction has made, whose state is of no use.
create function reshard.exhaust_new_sequence(sequence regclass) returns void language plpgsql volatile as $$
declare
  s pg_sequence;
begin
  select * into s from pg_sequence where seqrelid = sequence;
  if s.seqcycle then
    execute format('alter sequence %s no cycle', sequence);
  end if;
  perform setval(sequence, case when s.seqincrement > 0 then s.seqmax else s.seqmin end);
end $$;

-- The states of the old copy's sequences that a setval has brought back to life. They are exhausted again.
create function reshard.revived_sequences(move uuid) returns jsonb language plpgsql volatile as $$
declare
  revived text[] := array(select format('%s %s', shard, name) from reshard.sequences(move)
                          where pg_sequence_last_value(sequence) is distinct from bound);
begin
  if cardinality(revived) = 0 then
    return null;
  end if;
  return (select jsonb_agg(state) from jsonb_array_elements(reshard.exhaust_sequences(move)) state
          where format('%s %s', state -> 'shard', state ->> 'name') = any(revived));
end $$;

-- Moves the owner's sequences up to the states, and never back. Returns those that were behind.
create function reshard.advance_sequences(move uuid, states jsonb) returns setof text language plpgsql volatile as $$
declare
  s record;
  next_value bigint;
begin
  for s in
    select sequence, bound, value, called from reshard.sequences(move)
    join jsonb_to_recordset(states) state(shard integer, name name, value bigint, called boolean) using (shard, name)
  loop
    perform reshard.lock_sequence(s.sequence);
    execute format('select last_value from %s', s.sequence) into next_value;
    if abs(s.bound::numeric - s.value) < abs(s.bound::numeric - next_value) then
      perform setval(s.sequence, s.value, s.called);
      return next format('setval(%L, %s)', s.sequence, s.value);
    end if;
  end loop;
end $$;

revoke all on function reshard.sequences, reshard.lock_sequence, reshard.read_sequences, reshard.exhaust_sequences,
  reshard.exhaust_new_sequence, reshard.revived_sequences, reshard.advance_sequences from public;

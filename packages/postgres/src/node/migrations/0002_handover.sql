-- The functions that run while writes are paused, and the handover of what logical replication does not carry.
-- None of them has a join whose method or order the planner may choose, so no statistics can slow the pause.

-- The sequences' states as they were before this node's copy of them was exhausted.
alter table reshard.streams add column sequences jsonb;
-- The old copy's privileges and comments, for as long as a transaction from before the commit point may change them.
alter table reshard.streams add column annotations jsonb;

-- `shards` is [{id, epoch}]. The result has each epoch at its shard's number plus one, and -1 elsewhere.
create function reshard.epochs_by_shard(shards jsonb) returns integer[] language plpgsql immutable as $$
declare
  epochs integer[] := array_fill(-1, array[(select max(id) + 1 from jsonb_to_recordset(shards) s(id integer))]);
  shard record;
begin
  for shard in select * from jsonb_to_recordset(shards) s(id integer, epoch integer) loop
    epochs[shard.id + 1] := shard.epoch;
  end loop;
  return epochs;
end $$;

-- Each of the shards must be one epoch behind.
create or replace function reshard.change_owner(keyspace text, shards jsonb, owner text, owned boolean) returns void
language plpgsql volatile as $$
declare
  epochs integer[] := reshard.epochs_by_shard(shards);
  changed integer;
begin
  update reshard.ownership o set owned = change_owner.owned, owner = change_owner.owner, epoch = o.epoch + 1
  where o.keyspace = change_owner.keyspace and epochs[o.shard + 1] = o.epoch + 1 and o.owned <> change_owner.owned;
  get diagnostics changed = row_count;
  if changed <> jsonb_array_length(shards) then
    raise exception 'the ownership rows of keyspace % are not what the move expects', keyspace using errcode = 'RS003';
  end if;
end $$;

-- Swaps each copy of a move with what stands aside. Renaming a schema locks none of its tables.
create or replace function reshard.place_copies(move uuid, hidden boolean) returns void
language plpgsql volatile set enable_seqscan = off set jit = off as $$
declare
  c record;
begin
  for c in
    select p.*, o.schema_name as own_name from reshard.copies p, lateral (
      select schema_name from reshard.ownership where (keyspace, shard) = (p.keyspace, p.shard) offset 0) o
    where p.move = place_copies.move and hidden = (p.schema_name = o.schema_name) for update of p
  loop
    update reshard.copies set schema_name = case when hidden then c.retired_name else c.own_name end
    where (keyspace, shard) = (c.keyspace, c.shard);
    perform reshard.rename_schema(c.own_name, case when hidden then c.retired_name else c.aside_name end);
    perform reshard.rename_schema(case when hidden then c.aside_name else c.retired_name end, c.own_name);
  end loop;
end $$;

-- The objects directly in the schemas of a move's copies. OFFSET 0 makes each a lookup by pg_depend's index.
create function reshard.objects_in_copies(move uuid) returns table (shard integer, classid oid, objid oid)
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return query select c.shard, d.classid, d.objid from reshard.copies c, lateral (
    select * from pg_depend
    where refclassid = 'pg_namespace'::regclass and refobjid = to_regnamespace(quote_ident(c.schema_name)) offset 0) d
  where c.move = objects_in_copies.move and c.schema_name is not null;
end $$;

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
                         'value', coalesce(value, setval(sequence, nextval(sequence), false))))), '[]')
    from (select *, pg_sequence_last_value(sequence) as value from reshard.sequences(move) offset 0) s);
end $$;

-- By shard number, the quoted names of a move's schemas on this node.
create function reshard.schemas_by_shard(move uuid) returns jsonb language sql stable as $$
  select jsonb_object_agg(shard, quote_ident(schema_name)) from reshard.copies c where c.move = schemas_by_shard.move
$$;

create or replace function reshard.carry_sequences(move uuid, states jsonb) returns void language plpgsql volatile as $$
declare
  schemas jsonb := reshard.schemas_by_shard(move);
  state record;
begin
  for state in
    select format('%s.%I', schemas ->> shard, name)::regclass as sequence, *
    from jsonb_to_recordset(states) s(shard text, name text, value bigint, called boolean, cycles boolean)
  loop
    if state.cycles then
      execute format('alter sequence %s cycle', state.sequence);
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

create function reshard.labels_of(enum oid) returns text[] language plpgsql stable set enable_seqscan = off as $$
begin
  return array(select enumlabel::text from pg_enum where enumtypid = enum order by enumsortorder);
end $$;

-- The labels of a move's enums. ALTER TYPE ... ADD VALUE finds its type before it waits for any lock, and changes no
-- row that another transaction could hold. It cannot be made to fail, so what it adds is carried over.
create function reshard.read_enums(move uuid) returns jsonb language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return (
    select coalesce(jsonb_agg(jsonb_build_object(
      'shard', o.shard, 'name', t.typname, 'oid', t.oid, 'labels', reshard.labels_of(t.oid))), '[]')
    from reshard.objects_in_copies(move) o, lateral (select * from pg_type where oid = o.objid offset 0) t
    where o.classid = 'pg_type'::regclass and t.typtype = 'e');
end $$;

create function reshard.carry_enums(move uuid, enums jsonb) returns void language plpgsql volatile as $$
declare
  schemas jsonb := reshard.schemas_by_shard(move);
  enum record;
  present text[];
begin
  for enum in
    select format('%s.%I', schemas ->> shard, name)::regtype as type, labels
    from jsonb_to_recordset(enums) e(shard text, name text, labels text[])
    -- Past the commit point, a type that this node lacks must not keep the shards closed.
    where to_regtype(format('%s.%I', schemas ->> shard, name)) is not null
  loop
    present := reshard.labels_of(enum.type);
    continue when present = enum.labels;
    for i in 1 .. cardinality(enum.labels) loop
      continue when enum.labels[i] = any(present);
      if present[i] <> all(enum.labels) then
        execute format('alter type %s rename value %L to %L', enum.type, present[i], enum.labels[i]);
      else
        execute format('alter type %s add value %L %s', enum.type, enum.labels[i],
                       'before ' || nullif(quote_nullable(present[i]), 'NULL'));
      end if;
      present := reshard.labels_of(enum.type);
    end loop;
  end loop;
end $$;

-- The objects in a move's copies that have privileges, and whose owner this role can act as.
create function reshard.grantable_objects(move uuid)
returns table (id oid, kind text, name text, acl aclitem[], is_view boolean)
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return query select o.objid, object.kind, object.name, object.acl, object.is_view
  from reshard.objects_in_copies(move) o, lateral (
    select case relkind when 'S' then 'sequence' else 'table' end, oid::regclass::text,
           coalesce(relacl, acldefault(case relkind when 'S' then 's' else 'r' end::"char", relowner)), relkind = 'v', relowner
    from pg_class where o.classid = tableoid and oid = o.objid and relkind <> 'c'
    union all
    select 'routine', oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)), false, proowner
    from pg_proc where o.classid = tableoid and oid = o.objid
    union all
    select 'type', format('%s.%I', typnamespace::regnamespace, typname), coalesce(typacl, acldefault('T', typowner)),
           false, typowner
    from pg_type where o.classid = tableoid and oid = o.objid and typtype <> 'm' and typisdefined
      and typsubscript <> 'array_subscript_handler'::regproc
    offset 0) object (kind, name, acl, is_view, owner)
  where pg_has_role(owner, 'usage');
end $$;

-- The privileges and comments in a move's copies, by object. A comment is [the object's type, its name, the text].
-- Privileges are [the object as GRANT names it, a list of [privilege, column, grantee, grantable]].
-- Each object also has [its description, its settings], by which any other DDL on it shows.
create function reshard.annotations(move uuid) returns jsonb
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return (
    with recursive parts (classid, objid) as (
      select o.classid, o.objid from reshard.objects_in_copies(move) o
      union
      select 'pg_namespace'::regclass::oid, to_regnamespace(quote_ident(c.schema_name))::oid
      from reshard.copies c where c.move = annotations.move
      union
      select d.classid, d.objid from parts p, lateral (
        select * from pg_depend where (refclassid, refobjid) = (p.classid, p.objid) offset 0) d
      where d.deptype in ('a', 'i')
        and d.classid not in ('pg_type'::regclass, 'pg_publication_rel'::regclass, 'pg_publication_namespace'::regclass)
    )
    select coalesce(jsonb_object_agg(key, value), '{}') from (
      select format('privileges %s %s', o.kind, o.id), jsonb_build_array(o.kind || ' ' || o.name, array(
        select jsonb_build_array(privilege_type, a.attname, grantee, is_grantable)
        from (select null::name, o.acl
              union all
              select attname, attacl from pg_attribute
              where o.kind = 'table' and attrelid = o.id and attacl is not null and not attisdropped) a (attname, acl),
             aclexplode(a.acl)))
      from reshard.grantable_objects(move) o
      union all
      select format('comment %s %s %s', p.classid, p.objid, d.objsubid), (
        select jsonb_build_array(type, identity, d.description) from pg_identify_object(p.classid, p.objid, d.objsubid))
      from parts p, lateral (
        select objsubid, description from pg_description where (objoid, classoid) = (p.objid, p.classid) offset 0) d
      union all
      select format('object %s %s', p.classid, p.objid), jsonb_build_array(description, case p.classid
        when 'pg_class'::regclass then (select row(relnatts, reloptions)::text from pg_class where oid = p.objid)
        when 'pg_default_acl'::regclass then (select a::text from pg_default_acl a where oid = p.objid)
        when 'pg_statistic_ext'::regclass then (select s::text from pg_statistic_ext s where oid = p.objid) end)
      from parts p, pg_describe_object(p.classid, p.objid, 0) description
      where p.classid <> 'pg_publication_namespace'::regclass and description !~ 'pg_toast|^trigger reshard_'
    ) annotation (key, value));
end $$;

-- The objects that other DDL has made, changed or dropped between two results of `annotations`.
create function reshard.changed_objects(earlier jsonb, later jsonb) returns text[] language sql immutable as $$
  select array(select coalesce(later -> key, earlier -> key) ->> 0 from jsonb_object_keys(earlier || later) key
               where key like 'object %' and earlier -> key is distinct from later -> key order by 1)
$$;

-- The statements that lead from one result of `annotations` to a later one, each cut in two after the object's name.
create function reshard.annotation_changes(earlier jsonb, later jsonb) returns jsonb language sql stable as $$
  with changed as (
    select key, earlier -> key as was, later -> key as now from jsonb_object_keys(earlier || later) key
    where earlier -> key is distinct from later -> key
  ),
  privileges as (
    select verb, now ->> 0 as object, p
    from changed, lateral (
      select 'revoke', * from (select jsonb_array_elements(was -> 1) except select jsonb_array_elements(now -> 1)) lost
      union all
      select 'grant', * from (select jsonb_array_elements(now -> 1) except select jsonb_array_elements(was -> 1)) won
    ) difference (verb, p)
    where key like 'privileges %' and was is not null and now is not null
  )
  select coalesce(jsonb_agg(statement order by place), '[]') from (
    select (verb = 'grant')::integer, jsonb_build_array(
      format('%s %s %s on %s', verb, p ->> 0, '(' || quote_ident(p ->> 1) || ')', object),
      format(case when verb = 'revoke' then 'from %s cascade' when (p -> 3)::boolean then 'to %s with grant option' else 'to %s' end,
             case p ->> 2 when '0' then 'public' else (p ->> 2)::oid::regrole::text end))
    from privileges
    union all
    select 2, jsonb_build_array(
      format('comment on %s %s', regexp_replace(object ->> 0, '^.* (column|constraint|type)$|^(statistics) object$', '\1\2'),
             case object ->> 0 when 'domain constraint' then regexp_replace(object ->> 1, ' on ', ' on domain ') else object ->> 1 end),
      'is ' || quote_nullable(now ->> 2))
    from changed, coalesce(now, was) object where key like 'comment %'
  ) statements (place, statement)
$$;

-- GRANT, REVOKE and much other DDL take no lock that a cutover could hold. But they update or delete the object's
-- catalog row, and fail with "tuple concurrently updated" if a transaction that has updated it first commits.
-- So this revokes from each object the privileges of a role that has none. Returns the transaction's id.
create function reshard.hold_catalog_rows(move uuid) returns xid language plpgsql volatile as $$
declare
  statement text;
begin
  for statement in
    select format('revoke all on %s %s from pg_signal_backend', kind, string_agg(name, ', '))
    from reshard.grantable_objects(move) group by kind
    union all
    -- A view's rules, triggers and defaults have rows of their own. COMMENT locks it, where LOCK would lock its tables too.
    select format('comment on view %s is %L', name, obj_description(id, 'pg_class'))
    from reshard.grantable_objects(move) where is_view
  loop
    execute statement;
  end loop;
  -- The session's caches are filled now, and not in the pause.
  perform pg_relation_size(sequence) from reshard.sequences(move);
  return pg_current_xact_id()::xid;
end $$;

-- Runs beside the cutover's transaction once that has the gate, and ends with it even if the worker does not.
-- It locks the sequences and sends their states as a notice, for the commit point to record. After that commit it
-- exhausts them, so a statement that has waited for one fails. It returns the enums' labels as they are by then.
create function reshard.hold_sequences(move uuid, gate integer, budget_ms double precision) returns jsonb
language plpgsql volatile as $$
declare
  deadline timestamptz := clock_timestamp() + budget_ms * interval '1 ms';
  held regclass[];
  bounds bigint[];
  cycling regclass[];
  enums oid[];
  one regclass;
begin
  select array_agg(sequence), array_agg(bound), array_agg(sequence) filter (where cycles)
  into held, bounds, cycling from reshard.sequences(move);
  foreach one in array coalesce(held, '{}') loop
    perform reshard.lock_sequence(one);
    if clock_timestamp() > deadline then
      raise lock_not_available using message = 'the sequences could not be locked within the pause budget';
    end if;
  end loop;
  raise notice using message = reshard.read_sequences(move), errcode = 'RS007';
  enums := array(select oid from jsonb_to_recordset(reshard.read_enums(move)) e(oid oid));

  set local lock_timeout = 0;
  perform pg_advisory_xact_lock_shared(reshard.gate_class(), gate);
  if (select (select owned from reshard.ownership o where (o.keyspace, o.shard) = (c.keyspace, c.shard))
      from reshard.copies c where c.move = hold_sequences.move limit 1) is not false then
    raise transaction_rollback using message = 'this try at the cutover was given up';
  end if;
  foreach one in array coalesce(cycling, '{}') loop
    execute format('alter sequence %s no cycle', one);
  end loop;
  perform setval(sequence, bound) from unnest(held, bounds) s(sequence, bound);
  if cardinality(enums) = 0 then
    return '[]';
  end if;

  while clock_timestamp() < deadline and exists (
    select from pg_locks where locktype = 'object' and classid = 'pg_type'::regclass and objid = any(enums)
      and mode = 'ExclusiveLock' and database = (select oid from pg_database where datname = current_database())
  ) loop
    perform pg_sleep(0.001);
  end loop;
  return reshard.read_enums(move);
end $$;

-- Makes this node the owner. Locking the attempt row exclusively waits out the forward stream's last
-- transaction, and the marker comes before any client's write, so the reverse stream starts there.
-- `carried` is {sequences, enums}.
drop function reshard.open_shards(uuid, integer, text, jsonb, text, jsonb);
create function reshard.open_shards(
  move uuid, attempt integer, keyspace text, shards jsonb, node text, carried jsonb
) returns pg_lsn language plpgsql volatile as $$
declare
  epochs integer[] := reshard.epochs_by_shard(shards);
  stream reshard.streams;
  joining text;
begin
  perform from reshard.attempts a where a.move = open_shards.move for update;
  perform reshard.check_attempt(move, attempt);
  if exists (
    select from reshard.ownership o
    where o.keyspace = open_shards.keyspace and o.epoch >= nullif(epochs[o.shard + 1], -1)
  ) then
    return (select opened_at from reshard.streams s where s.move = open_shards.move);
  end if;
  if jsonb_array_length(carried -> 'sequences') > 0 then
    perform reshard.carry_sequences(move, carried -> 'sequences');
  end if;
  if jsonb_array_length(carried -> 'enums') > 0 then
    perform reshard.carry_enums(move, carried -> 'enums');
  end if;
  perform reshard.change_owner(keyspace, shards, node, true);
  update reshard.members m set founder = null where m.founder = open_shards.move;
  update reshard.streams s set opened_at = pg_logical_emit_message(true, 'reshard', 'opened'), sequences = null, annotations = null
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

revoke all on function reshard.epochs_by_shard, reshard.objects_in_copies, reshard.sequences, reshard.lock_sequence,
  reshard.read_sequences, reshard.schemas_by_shard, reshard.exhaust_sequences, reshard.labels_of, reshard.read_enums,
  reshard.carry_enums, reshard.grantable_objects, reshard.annotations, reshard.annotation_changes,
  reshard.changed_objects, reshard.exhaust_new_sequence, reshard.revived_sequences, reshard.advance_sequences,
  reshard.hold_catalog_rows, reshard.hold_sequences, reshard.open_shards from public;

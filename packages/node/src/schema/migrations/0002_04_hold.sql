-- The transaction that holds the moving schemas' catalog rows and sequences across the commit point.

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
  awaited regclass[];
  s pg_sequence;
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
  -- A setval that waits would succeed on an exhausted sequence, so those that are waited for lose their range too.
  -- That writes a new file, which would take too long for all of them.
  if held is not null then
    awaited := array(select relation::regclass from pg_locks where not granted and relation = any(held::oid[])
                     and database = (select oid from pg_database where datname = current_database()));
  end if;
  for s in select * from pg_sequence where seqrelid = any((awaited || cycling)::oid[]) loop
    execute format('alter sequence %s no cycle minvalue %s maxvalue %s start %2$s restart', s.seqrelid::regclass,
                   case when s.seqincrement > 0 then s.seqmax - 1 else s.seqmin end,
                   case when s.seqincrement > 0 then s.seqmax else s.seqmin + 1 end);
  end loop;
  perform setval(sequence, bound) from unnest(held, bounds) ends (sequence, bound);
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

revoke all on function reshard.grantable_objects, reshard.hold_catalog_rows, reshard.hold_sequences from public;

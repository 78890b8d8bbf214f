-- What reshard does in the transaction of the application's DDL. Event triggers call it where the node has them,
-- and `reshard migrate` calls `reshard.after_ddl` itself.

-- Whether this transaction, or one of its subtransactions, wrote a row that it can see with this xmin.
create or replace function reshard.is_own_write(writer xid) returns boolean
language plpgsql volatile strict set search_path = pg_catalog, pg_temp as $$
declare
  own constant bigint := pg_current_xact_id_if_assigned()::text::bigint;
begin
  return pg_xact_status((own + ((writer::text::bigint - own) & 4294967295))::text::xid8) = 'in progress';
-- An older id comes out as one in the future.
exception when invalid_parameter_value then
  return false;
end $$;

create or replace function reshard.trigger_arguments(arguments bytea) returns text[]
language sql stable set search_path = pg_catalog, pg_temp as $$
  select array_agg(convert_from(decode(part[1], 'hex'), getdatabaseencoding()) order by n)
  from regexp_matches(encode(arguments, 'hex'), '((?:(?!00)..)*)00', 'g') with ordinality parts (part, n)
$$;

-- The tables in the publications of moves and reference streams.
create or replace function reshard.published_tables() returns setof oid
language sql stable as $$
  select prrelid from pg_catalog.pg_publication_rel r join pg_catalog.pg_publication p on p.oid = r.prpubid
  where pubname ~ '^reshard_[0-9a-f]{12}_(forward|backward)$'
$$;

-- The `schemas` layout keeps the replica identity to restore in the last argument of the move's fence trigger.
-- False if the table has no such trigger: the `rows` layout uses reshard.identities.
create or replace function reshard.set_fence_identity(relation regclass, earlier text) returns boolean
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
declare
  fence record;
begin
  for fence in
    select tgname as name, reshard.trigger_arguments(tgargs) as arguments
    from pg_trigger where tgrelid = relation and tgname ~ '^reshard_[0-9a-f]{12}$'
  loop
    continue when fence.arguments[4] = earlier;
    execute format(
      'create or replace trigger %2$I before insert or update or delete or truncate on %1$s
         for each statement execute function reshard.fence(%3$L, %4$L, %5$L, %6$L);
       alter table only %1$s enable always trigger %2$I',
      relation, fence.name, fence.arguments[1], fence.arguments[2], fence.arguments[3], earlier);
  end loop;
  return found;
end $$;

-- Gives a published table REPLICA IDENTITY FULL, and records the identity to restore.
create or replace function reshard.widen_published(relation regclass) returns void
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
declare
  earlier text;
begin
  execute format('lock table only %s in access exclusive mode', relation);
  select relreplident::text || coalesce(
           (select i.relname from pg_index join pg_class i on i.oid = indexrelid where indrelid = c.oid and indisreplident), '')
  into earlier from pg_class c where oid = relation;
  if earlier = 'f' then
    return;
  elsif reshard.set_fence_identity(relation, earlier) then
    execute format('alter table only %s replica identity full', relation);
  else
    perform reshard.widen_identity(relation);
  end if;
end $$;

-- Does nothing while a publication has the table. An identity that the application has set since stays.
create or replace function reshard.restore_identity(relation regclass) returns void
language plpgsql volatile as $$
declare
  clause text;
begin
  execute format('lock table only %s in access exclusive mode', relation);
  delete from reshard.identities i
  where to_regclass(format('%I.%I', i.schema_name, i.table_name)) = relation
    and not reshard.needs_identity(relation)
  returning i.earlier into clause;
  if found and (select relreplident = 'f' from pg_class where oid = relation) then
    begin
      execute format('alter table only %s replica identity %s', relation, clause);
    exception when undefined_object then
      -- The index is gone.
      execute format('alter table only %s replica identity default', relation);
    end;
  end if;
end $$;

-- PostgreSQL refuses UPDATE and DELETE on a published table that has no replica identity. This widens those that
-- the transaction has left so. DROP ... CASCADE can do that to a table which the caller does not own.
create or replace function reshard.keep_identities(statement text) returns void
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
declare
  t record;
begin
  if not exists (select from reshard.published_tables()) then
    return;
  end if;
  for t in
    select c.oid, nspname, relname, relreplident <> 'f' and not exists (
             select from pg_index where indrelid = c.oid and indisvalid and indimmediate
               and case relreplident when 'd' then indisprimary when 'i' then indisreplident end) as lacks_identity
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = any(array(select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation'
                            and mode in ('AccessExclusiveLock', 'ShareUpdateExclusiveLock')))
      and c.oid in (select reshard.published_tables())
  loop
    if t.lacks_identity then
      perform reshard.widen_published(t.oid);
    end if;
    -- The application's own FULL must outlast the move. On a table that has FULL already, only the text shows it.
    continue when statement !~* 'identity\s+full';
    if (select lower(clause[1]) = 'full'
        from regexp_matches(statement, '[\s."]' || regexp_replace(t.relname, '(\W)', '\\\1', 'g')
          || '["\s][^;]*replica\s+identity\s+(\w+)', 'gi') with ordinality matches (clause, n) order by n desc limit 1)
    then
      perform reshard.set_fence_identity(t.oid, '');
      delete from reshard.identities where (schema_name, table_name) = (t.nspname::text, t.relname::text);
    end if;
  end loop;
end $$;

-- Whether the fence can refuse any row. Under these two rules a key may have no shard.
create or replace function reshard.lacks_keys(keyspace text) returns boolean
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
  select exists (select from reshard.ownership o where o.keyspace = lacks_keys.keyspace and not owned)
    or exists (select from reshard.members m
               where m.keyspace = lacks_keys.keyspace and definition #>> '{routing,kind}' in ('geo', 'directory'))
$$;

-- ATTACH PARTITION and INHERIT bring rows into a table and fire no trigger. This puts the rows of `child` through the
-- fence of `parent`, and gives a partition the statement trigger that it does not inherit. It runs the text of a
-- trigger's condition, which the table's owner controls, so it must have no more rights than its caller.
create or replace function reshard.admit_child(parent regclass, child regclass) returns void
language plpgsql volatile set search_path = pg_catalog, pg_temp set quote_all_identifiers = off as $$
declare
  fence record;
  condition text;
  member record;
  has_rows boolean;
begin
  select tgname as name, reshard.trigger_arguments(tgargs) as arguments into fence from pg_trigger
  where tgrelid = parent and tgname in ('reshard_truncate', 'reshard_reference') and tgenabled <> 'D';
  if not found then
    return;
  end if;
  select substring(pg_get_triggerdef(oid) from ' FOR EACH ROW WHEN (\(.*\)) EXECUTE FUNCTION reshard\.pass_again\(')
  into condition from pg_trigger
  where tgrelid = parent and tgname = 'reshard_delete' and reshard.lacks_keys(fence.arguments[1]);

  for member in
    with recursive family (oid) as (select child::oid union select inhrelid from pg_inherits, family where inhparent = oid)
    select oid::regclass as name, relkind = 'r' as is_leaf, relispartition, row_security_active(oid) as hides_rows
    from family join pg_class using (oid) where relkind in ('r', 'p')
  loop
    if member.is_leaf and (condition is not null or fence.name = 'reshard_reference') then
      if member.hides_rows then
        execute format('alter table only %s no force row level security', member.name);
      end if;
      -- A sharded table's condition is false for a row that may be here, and raises RS001 for any other.
      execute format('select exists (select from only %s as old where %s)', member.name, coalesce(condition, 'true'))
      into has_rows;
      if has_rows and fence.name = 'reshard_reference' then
        -- The parent's trigger raises the error that names the home.
        execute format('delete from only %s where false', parent);
      end if;
      if member.hides_rows then
        execute format('alter table only %s force row level security', member.name);
      end if;
    end if;
    if member.relispartition then
      execute format(
        case fence.name
          when 'reshard_truncate' then 'create or replace trigger %1$I before truncate on %2$s execute function reshard.fence_truncate(%3$L);'
          else 'create or replace trigger %1$I before insert or update or delete or truncate on %2$s execute function reshard.fence_reference(%3$L, %4$L);'
        end || 'alter table only %2$s enable always trigger %1$I',
        fence.name, member.name, fence.arguments[1], fence.arguments[2]);
    end if;
  end loop;
end $$;

create or replace function reshard.after_ddl(statement text) returns void
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
declare
  internal constant text := coalesce(current_setting('reshard.internal', true), '');
  -- The rows of pg_inherits that earlier calls in this transaction have dealt with.
  admitted text := coalesce(current_setting('reshard.admitted', true), '');
  link record;
begin
  -- The DDL that follows must not come back here.
  perform set_config('reshard.internal', 'on', true);
  perform reshard.keep_identities(statement);
  for link in
    select inhparent, inhrelid, i.xmin as writer, id from pg_inherits i, format('(%s %s %s)', inhrelid, i.xmin, i.cmin) id
    where age(i.xmin) <= 0 and not inhdetachpending and strpos(admitted, id) = 0
  loop
    if reshard.is_own_write(link.writer) then
      perform reshard.admit_child(link.inhparent, link.inhrelid);
      admitted := admitted || link.id;
    end if;
  end loop;
  perform set_config('reshard.admitted', admitted, true), set_config('reshard.internal', internal, true);
end $$;

-- DDL in a moving shard of the `schemas` layout takes the gate as a write does. In a retired copy or a tombstone it
-- would be acknowledged and never reach the owner, so it is refused. `tombstones` are known to have been such.
create or replace function reshard.admit_ddl(schemas text[], tombstones text[] default '{}') returns void
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
declare
  target record;
begin
  for target in
    select c.keyspace, c.shard, c.gate from reshard.copies c join reshard.ownership o using (keyspace, shard)
    where (c.retired_name = any(schemas) or o.schema_name = any(schemas)) and (o.owned or c.schema_name = c.retired_name)
  loop
    perform reshard.admit(target.keyspace, target.shard, target.gate);
  end loop;
  tombstones := tombstones || array(
    select nspname::text from pg_namespace where nspname = any(schemas)
      and obj_description(oid, 'pg_namespace') = 'reshard tombstone: this shard has moved to another node');
  perform reshard.refuse(keyspace, shard) from reshard.ownership where schema_name = any(tombstones) and not owned;
  if tombstones <> '{}' then
    raise exception 'schema % stands in for a shard that is on another node', tombstones[1] using errcode = 'RS001',
      detail = '{}', hint = 'Run the statement on the shard''s owner.';
  end if;
end $$;

-- An event trigger is not told what GRANT and REVOKE have changed, but the catalog rows that they wrote tell.
create or replace function reshard.admit_grant() returns void
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not exists (select from reshard.ownership where schema_name is not null and not owned)
    and not exists (select from reshard.copies where schema_name is not null) then
    return;
  end if;
  perform reshard.admit_ddl(array(
    with written (namespace, writer) as materialized (
      select oid, xmin from pg_namespace where age(xmin) <= 0
      union select relnamespace, xmin from pg_class where age(xmin) <= 0
      union select (select relnamespace from pg_class where oid = attrelid), xmin from pg_attribute where age(xmin) <= 0
      union select pronamespace, xmin from pg_proc where age(xmin) <= 0
      union select typnamespace, xmin from pg_type where age(xmin) <= 0
      union select defaclnamespace, xmin from pg_default_acl where age(xmin) <= 0)
    select nspname::text from written join pg_namespace n on n.oid = namespace where reshard.is_own_write(writer)));
end $$;

-- reshard's own sessions set reshard.internal. Any role can: this guards against accidents only.
create or replace function reshard.on_ddl() returns event_trigger
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
declare
  -- These have no schema of their own. Their address starts with their table's.
  parts constant text[] := '{trigger,rule,policy}';
begin
  if current_setting('reshard.internal', true) = 'on' then
    return;
  elsif tg_event = 'sql_drop' then
    -- What goes by CASCADE, or with its owner, was not aimed at the shard.
    if tg_tag <> 'DROP OWNED' then
      perform reshard.admit_ddl(
        array(select case when object_type = 'schema' or object_type = any(parts) then address_names[1] else schema_name end
              from pg_event_trigger_dropped_objects() where original),
        -- A dropped schema's comment has gone with it, so a tombstone is known by the relations that reshard puts in it.
        array(select distinct schema_name from pg_event_trigger_dropped_objects()
              where tg_tag = 'DROP SCHEMA' and object_name ~ '^reshard_(empty_\d+|stand_ins)$'));
    end if;
  elsif tg_tag in ('GRANT', 'REVOKE', 'ALTER DEFAULT PRIVILEGES') then
    perform reshard.admit_grant();
  else
    perform reshard.admit_ddl(array(
      select case when object_type = 'schema' or object_type = any(parts)
        then (pg_identify_object_as_address(classid, objid, objsubid)).object_names[1] else schema_name end
      from pg_event_trigger_ddl_commands()));
    if tg_tag ~ '^(DROP |ALTER TABLE$|CREATE (TABLE|SCHEMA)$)' then
      perform reshard.after_ddl(current_query());
    end if;
  end if;
end $$;

-- Needs a superuser, or a managed service's administrator. The triggers depend on their function, so they are
-- dropped with the schema.
create or replace function reshard.create_event_triggers() returns void
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
begin
  if not exists (select from pg_event_trigger where evtname = 'reshard_ddl') then
    create event trigger reshard_ddl on ddl_command_end execute function reshard.on_ddl();
  end if;
  if not exists (select from pg_event_trigger where evtname = 'reshard_drop') then
    create event trigger reshard_drop on sql_drop execute function reshard.on_ddl();
  end if;
end $$;

revoke all on function reshard.published_tables, reshard.set_fence_identity, reshard.widen_published from public;
grant execute on function
  reshard.is_own_write, reshard.trigger_arguments, reshard.keep_identities, reshard.lacks_keys, reshard.admit_child,
  reshard.after_ddl, reshard.admit_ddl, reshard.admit_grant, reshard.on_ddl, reshard.create_event_triggers
to public;

do $$
begin
  perform reshard.create_event_triggers();
-- Managed services each refuse in their own words.
exception when others then null;
end $$;

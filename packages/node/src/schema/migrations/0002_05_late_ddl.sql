-- How grants and other DDL are found that reach the old copy after the commit point.

-- The old copy's privileges and comments, for as long as a transaction from before the commit point may change them.
alter table reshard.streams add column annotations jsonb;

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

revoke all on function reshard.annotations, reshard.changed_objects, reshard.annotation_changes from public;

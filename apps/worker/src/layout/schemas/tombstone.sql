-- What a tombstone for the schema in $1 must stand in for. It may use none of the moving schemas' ($2) types,
-- as those will be dropped, so it takes the type under a domain, or else text.
with recursive
own_types as materialized (
  select t.oid, t.typbasetype, t.typcategory from pg_type t join pg_namespace n on n.oid = t.typnamespace
  where nspname = any($2::text[])
),
bases (type, base) as (
  select oid, oid from own_types
  union all
  select b.type, t.typbasetype from bases b join own_types t on t.oid = b.base where t.typbasetype <> 0
),
stand_ins as materialized (
  select o.oid, coalesce(
    (select format_type(base, -1) from bases where type = o.oid and base not in (select oid from own_types)),
    case when typcategory = 'A' then 'text[]' else 'text' end) as name
  from own_types o
),
members as materialized (
  select * from (:MEMBERS) m where not exists (
    select from pg_depend e where e.classid = m.classid and e.objid = m.objid and e.deptype = 'e')
)
select 'relation' as kind, relname as name, null as result,
       array(select coalesce(s.name, format_type(atttypid, atttypmod))
             from pg_attribute left join stand_ins s on s.oid = atttypid
             where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) as parts,
       array(select quote_ident(attname) from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) as signature
from pg_class c
where oid in (select objid from members where classid = 'pg_class'::regclass) and relkind <> 'c'
union all
select 'type', typname, s.name, null, null
from pg_type t join stand_ins s using (oid)
where oid in (select objid from members where classid = 'pg_type'::regclass)
union all
select case prokind when 'p' then 'procedure' else 'function' end, proname,
       case when proretset then 'setof ' else '' end || case
         when prorettype = 'record'::regtype or prokind = 'a' or exists (select from own_types where oid = prorettype)
           or prorettype in (select oid from pg_type where typtype = 'p') then 'text'
         else format_type(prorettype, -1) end,
       a.parts, a.signature
from pg_proc p, lateral (
  select coalesce(array_agg(
           format('%s %s %s%s', case mode when 'v' then 'variadic' when 'o' then 'out' when 'b' then 'inout' end,
                  quote_ident(nullif(name, '')), type,
                  case when mode <> 'o' and inputs > pronargs - pronargdefaults then ' default null' end)
           order by place), '{}') as parts,
         coalesce(array_agg(type order by place) filter (where mode <> 'o'), '{}') as signature
  from (
    select a.place, a.name, coalesce(s.name, format_type(a.type, -1)) as type,
           case when a.mode = 'b' and prokind <> 'p' then 'i' else coalesce(a.mode, 'i') end as mode,
           count(*) filter (where coalesce(a.mode, 'i') in ('i', 'b', 'v')) over (order by a.place) as inputs
    from unnest(coalesce(proallargtypes, proargtypes::oid[]), proargmodes::text[], proargnames)
      with ordinality a (type, mode, name, place)
    left join stand_ins s on s.oid = a.type
  ) a where mode in ('i', 'v') or prokind = 'p'
) a
where oid in (select objid from members where classid = 'pg_proc'::regclass)
  and prorettype not in ('trigger'::regtype, 'event_trigger'::regtype)
  -- PL/pgSQL takes no argument of these types, and no client can pass one.
  and not proargtypes::oid[] && array['internal', 'cstring', '"any"']::regtype[]::oid[]

-- What tombstones for the schemas in $1 must stand in for. They may use none of those schemas' types,
-- which will be dropped, so they take the type under a domain, or else text.
with recursive
bases (type, category, base, own) as (
  select oid, typcategory, oid, true from pg_type where typnamespace = any(:NAMESPACES)
  union all
  select type, category, under, (select typnamespace = any(:NAMESPACES) from pg_type where oid = under)
  from bases, lateral (select (select typbasetype from pg_type where oid = base) as under) t where own and under <> 0
),
-- A lookup in jsonb is fast whatever the planner estimates.
stand_ins (names) as materialized (
  select jsonb_object_agg(type, name) from (
    select type, coalesce(max(format_type(base, -1)) filter (where not own),
                          case category when 'A' then 'text[]' else 'text' end) as name
    from bases group by type, category) named
),
members as materialized (
  select * from (:MEMBERS) m where not exists (
    select from pg_depend e where e.classid = m.classid and e.objid = m.objid and e.deptype = 'e')
)
select 'relation' as kind, (select nspname from pg_namespace where oid = relnamespace) as schema, relname as name,
       null as result,
       array(select coalesce((select names from stand_ins) ->> atttypid::text, format_type(atttypid, atttypmod))
             from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) as parts,
       array(select quote_ident(attname) from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) as signature
from pg_class c
where oid in (select objid from members where classid = 'pg_class'::regclass) and relkind <> 'c'
union all
select 'type', (select nspname from pg_namespace where oid = typnamespace), typname,
       (select names from stand_ins) ->> t.oid::text, null, null
from pg_type t
where oid in (select objid from members where classid = 'pg_type'::regclass)
union all
select case prokind when 'p' then 'procedure' else 'function' end,
       (select nspname from pg_namespace where oid = pronamespace), proname,
       case when proretset then 'setof ' else '' end || case
         when prorettype = 'record'::regtype or prokind = 'a' or (select names from stand_ins) ? prorettype::text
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
    select a.place, a.name, coalesce((select names from stand_ins) ->> a.type::text, format_type(a.type, -1)) as type,
           case when a.mode = 'b' and prokind <> 'p' then 'i' else coalesce(a.mode, 'i') end as mode,
           count(*) filter (where coalesce(a.mode, 'i') in ('i', 'b', 'v')) over (order by a.place) as inputs
    from unnest(coalesce(proallargtypes, proargtypes::oid[]), proargmodes::text[], proargnames)
      with ordinality a (type, mode, name, place)
  ) a where mode in ('i', 'v') or prokind = 'p'
) a
where oid in (select objid from members where classid = 'pg_proc'::regclass)
  and prorettype not in ('trigger'::regtype, 'event_trigger'::regtype)
  -- PL/pgSQL takes no argument of these types, and no client can pass one.
  and not proargtypes::oid[] && array['internal', 'cstring', '"any"']::regtype[]::oid[]

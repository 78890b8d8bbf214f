-- Every dependency that crosses the border of the schemas in $1, in either direction.
with recursive
reached (classid, objid) as (
  :MEMBERS
  union
  select d.classid, d.objid from reached r
  join pg_depend d on d.refclassid = r.classid and d.refobjid = r.objid and d.deptype in ('a', 'i', 'e', 'P', 'S')
),
-- A partition or a statistics object is dropped with its table even if it lives in another schema.
inside as materialized (
  select * from reached r where not exists (
    select from pg_depend d
    where d.classid = r.classid and d.objid = r.objid and d.refclassid = 'pg_namespace'::regclass
      and d.refobjid <> all(:NAMESPACES))
),
-- Estimates on the catalog are wild, and a join of two of these lists can take minutes. A lookup in jsonb cannot.
known (reached, inside) as materialized (
  select (select jsonb_object_agg(classid || ' ' || objid, true) from reached),
         (select jsonb_object_agg(classid || ' ' || objid, true) from inside)
),
inward as (
  select d.classid, d.objid, d.refclassid, d.refobjid
  from inside i join pg_depend d on d.refclassid = i.classid and d.refobjid = i.objid
  where not (select inside from known) ? (d.classid || ' ' || d.objid)
),
outward as (
  select d.classid, d.objid, d.refclassid, d.refobjid
  from inside i join pg_depend d on d.classid = i.classid and d.objid = i.objid
  where d.refclassid = 'pg_class'::regclass and d.classid <> 'pg_trigger'::regclass
    and not (select reached from known) ? (d.refclassid || ' ' || d.refobjid)
),
crossing as (
  select 'dependent' as kind, * from inward
  union all
  select case when exists (select from pg_inherits where classid = 'pg_class'::regclass
                           and inhrelid = objid and inhparent = refobjid) then 'parent'
              when (select relkind from pg_class where oid = refobjid) = 'S' then 'sequence'
              else 'relation' end, *
  from outward
  where not exists (select from pg_depend e
                    where e.classid = outward.refclassid and e.objid = outward.refobjid and e.deptype = 'e')
)
select distinct kind, pg_describe_object(classid, objid, 0) as object,
       pg_describe_object(refclassid, refobjid, 0) as needs
from crossing
where (pg_identify_object(classid, objid, 0)).identity !~ '(^| )pg_temp(_\d+)?\.'
union all
select 'extension', x.extname, n.nspname
from pg_extension x join pg_namespace n on n.oid = x.extnamespace
where x.extnamespace = any(:NAMESPACES) or x.extname <> 'plpgsql' and x.oid in (
  select e.refobjid from inside i
  join pg_depend d on d.classid = i.classid and d.objid = i.objid
  left join pg_type t on d.refclassid = 'pg_type'::regclass and t.oid = d.refobjid
  join pg_depend e on e.classid = d.refclassid and e.objid in (d.refobjid, t.typelem) and e.deptype = 'e')
order by 1, 2, 3

-- Two sums over the definitions in the schemas $1, which change with any DDL there. A row's xmin is
-- used where its content would not tell: ALTER COLUMN TYPE can change every value and no definition.
-- `loose` has the objects themselves and `parts` what belongs to them. $2 is the move's publication.
-- With $3, sequences' bounds don't count. Given the transaction id $4, `changing` says whether any
-- other transaction has changed an object and not yet committed.
with
members as materialized (:MEMBERS),
ids (relations, types) as materialized (
  select array(select objid from members where classid = 'pg_class'::regclass),
         array(select objid from members where classid = 'pg_type'::regclass)
),
-- `changer` is the transaction, if any, that has updated or deleted the catalog row.
loose (item, changer) as (
  select unnest(:NAMESPACES)::text, null::xid
  union all select m::text, null from members m where classid <> 'pg_publication_namespace'::regclass
  union all select row(oid, relname, relowner, relacl, reloptions, relpersistence, relrowsecurity,
                       relforcerowsecurity, relreplident, relispartition, relispopulated, reltablespace, relam)::text, c.xmax
            from ids, pg_class c where oid = any(relations)
  union all select row(attrelid, attnum, a.xmin)::text, a.xmax
            from ids, pg_attribute a where attrelid = any(relations) and attnum > 0
  union all select row(oid, p.xmin)::text, p.xmax from pg_proc p
            where oid = any(array(select objid from members where classid = 'pg_proc'::regclass))
  union all select row(oid, p.xmin)::text, p.xmax from pg_default_acl p where defaclnamespace = any(:NAMESPACES)
  union all select row(oid, t.xmin, (select sum(xmin::text::bigint) from pg_attribute where attrelid = t.typrelid))::text, t.xmax
            from ids, pg_type t where oid = any(types)
  union all select e::text, e.xmax from ids, pg_enum e where enumtypid = any(types)
  union all select row(oid, c.xmin)::text, c.xmax from ids, pg_constraint c where contypid = any(types)
  union all select row(seqrelid, seqtypid, seqincrement, seqcache, seqcycle, case when not $3 then s end)::text, s.xmax
            from ids, pg_sequence s where seqrelid = any(relations)
  union all select row(oid, ev_enabled, case when ev_type = '1' then r.xmin end)::text, r.xmax
            from ids, pg_rewrite r where ev_class = any(relations)
),
parts (item) as (
  select row(indexrelid, indisvalid, indisclustered, indisreplident, c.relname, c.reloptions, c.reltablespace)::text
  from ids, pg_index join pg_class c on c.oid = indexrelid where indrelid = any(relations)
  union all select row(oid, c.xmin)::text from ids, pg_constraint c where conrelid = any(relations)
  union all select oid::text from ids, pg_attrdef where adrelid = any(relations)
  union all select t::text from ids, pg_trigger t where tgrelid = any(relations)
  union all select row(oid, p.xmin)::text from ids, pg_policy p where polrelid = any(relations)
  union all select i::text from ids, pg_inherits i where inhrelid = any(relations) or inhparent = any(relations)
  union all select d::text from pg_description d
            where objoid = any(array(select objid from members))
              -- IS TRUE makes it a hashed subplan, where a join could be a nested loop.
              and ((classoid, objoid) in (select * from members)) is true
  union all select d::text from ids, lateral (
              select tableoid, oid from pg_class
              where oid = any(array(select indexrelid from pg_index where indrelid = any(relations)))
              union all select tableoid, oid from pg_constraint where conrelid = any(relations)
              union all select tableoid, oid from pg_trigger where tgrelid = any(relations)
              union all select tableoid, oid from pg_policy where polrelid = any(relations)
              union all select tableoid, oid from pg_rewrite where ev_class = any(relations)) part (class, id),
            lateral (select * from pg_description where (objoid, classoid) = (id, class) offset 0) d
  union all select s::text from ids, pg_statistic_ext s where stxrelid = any(relations)
  union all select row(p, r.oid)::text
            from pg_publication p left join pg_publication_rel r on r.prpubid = p.oid where p.pubname = $2
)
select sum(hashtextextended(item collate "C", 0))::text as loose,
       (select sum(hashtextextended(item collate "C", 0))::text from parts) as parts,
       -- age() counts back from this transaction's own id, which gives the other's its epoch.
       count(*) filter (where case when changer <> '0' and changer <> $4::xid then
         pg_xact_status((pg_current_xact_id()::text::bigint - age(changer))::text::xid8) = 'in progress' end) > 0 as changing
from loose

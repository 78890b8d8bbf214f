-- $1: schemas. $2: the move's publication. $3: the move's fence trigger.
with recursive
tables as (
  select c.* from (:OWN_RELATIONS) c where relkind in ('r', 'p')
),
columns as (
  select a.*, a.xmin as version,
         -- Before PostgreSQL 17 a partition's own row does not say so, but its copy on a later version has the identity.
         a.attidentity = 'a' or c.relispartition and exists (
           select from pg_partition_ancestors(c.oid) up
           join pg_attribute p on p.attrelid = up.relid and p.attname = a.attname where p.attidentity = 'a'
         ) as always_identity
  from tables c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0
),
-- Every type that a column's values contain. `bare` follows only domains.
parts (top, part, bare) as (
  select distinct atttypid, atttypid, true from columns where not attisdropped
  union
  select p.top, inner_type.oid, p.bare and t.typtype = 'd'
  from parts p join pg_type t on t.oid = p.part, lateral (
    select t.typbasetype where t.typtype = 'd'
    union all select t.typelem where t.typlen = -1 and t.typelem <> 0
    union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped
    union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)
  ) inner_type (oid)
),
types as materialized (
  select top,
         max(n.nspname::text) filter (where bare and t.typtype <> 'd') as schema,
         max(t.typname::text) filter (where bare and t.typtype <> 'd') as name,
         -- The binary form of a reg* value is an OID, which means something else on another node.
         bool_and(t.typsend <> 0 and t.typreceive <> 0
                  and not (n.nspname = 'pg_catalog' and t.typname like 'reg%')) as portable,
         bool_or(t.oid = 'oid'::regtype) as holds_oid
  from parts p join pg_type t on t.oid = p.part join pg_namespace n on n.oid = t.typnamespace
  group by top
),
described as materialized (
  select a.attrelid, sum(a.version::text::bigint) as version, bool_or(a.attgenerated = 'v') as virtual,
         bool_or(t.holds_oid) as holds_oid,
         json_agg(json_build_object(
           'name', a.attname, 'type', json_build_object('schema', t.schema, 'name', t.name),
           'portable', t.portable, 'generated', a.attgenerated <> '', 'alwaysIdentity', a.always_identity
         ) order by a.attnum) filter (where not a.attisdropped and a.attgenerated <> 'v') as columns
  from columns a left join types t on t.top = a.atttypid
  group by a.attrelid
)
select c.oid, n.nspname as schema, c.relname as name, c.relkind = 'r' as leaf, c.relpersistence = 'u' as unlogged,
       pg_get_userbyid(c.relowner) as owner, c.relreplident as "replicaIdentity",
       coalesce(d.columns, '[]') as columns, coalesce(d.virtual, false) as "hasVirtualColumn",
       coalesce(d.holds_oid, false) as "holdsOid",
       key.columns as key, coalesce(key.is_identity, false) as "keyIsIdentity",
       (select relname from pg_index i join pg_class on oid = indexrelid
        where indrelid = c.oid and indisreplident) as "identityIndex",
       exists (select from pg_index i where indrelid = c.oid and (indisunique or indisexclusion)
               and indexrelid is distinct from key.index) as "hasOtherUniques",
       (select coalesce(json_agg(loud), '[]') from (
          select 'trigger' as kind, tgname as name, tgenabled = 'A' as always from pg_trigger
          where tgrelid = c.oid and tgenabled in ('A', 'R') and tgname !~ '^reshard_'
          union all
          select 'rule', rulename, ev_enabled = 'A' from pg_rewrite where ev_class = c.oid and ev_enabled in ('A', 'R')
        ) loud) as "replicaHooks",
       (select coalesce(json_object_agg(tgname, tgenabled = 'A'), '{}') from pg_trigger
        where tgrelid = c.oid and tgname ~ '^reshard_') as "ownTriggers",
       coalesce(pg_partition_root(c.oid)::oid, c.oid) as root, c.relhasrules as "hasRules",
       exists (select from pg_policy where polrelid = c.oid and polname = 'reshard_owns') as "hasOwnPolicy",
       array(select polname::text from pg_policy where polrelid = c.oid and polname !~ '^reshard_'
               and (not c.relrowsecurity or polpermissive
                    and exists (select from pg_policy where polrelid = c.oid and polname = 'reshard_all'))
             order by 1) as "idlePolicies",
       fence.tgenabled as "fenceState", fence.tgargs as "fenceArguments", published.oid is not null as published,
       concat_ws(' ', c.oid, d.version) as stamp,
       concat_ws(' ', c.oid, d.version, published.oid, c.relreplident, key.columns) as version
from tables c
join pg_namespace n on n.oid = c.relnamespace
left join described d on d.attrelid = c.oid
left join pg_trigger fence on fence.tgrelid = c.oid and fence.tgname = $3
left join pg_publication_rel published
  on published.prrelid = c.oid and published.prpubid = (select oid from pg_publication where pubname = $2)
-- The best index by which a streamed row can be found: the replica identity, or else any that would do.
left join lateral (
  select i.indexrelid as index, k.columns,
         i.indisreplident and c.relreplident = 'i' or i.indisprimary and c.relreplident = 'd' as is_identity
  from pg_index i, lateral (
    select bool_and(a.attnotnull and a.attgenerated = '' and o.oid is not null) as usable,
           json_agg(json_build_object('name', a.attname, 'operatorSchema', os.nspname, 'operator', o.oprname)
                    order by place) as columns
    from generate_series(0, i.indnkeyatts - 1) place
    left join pg_attribute a on a.attrelid = c.oid and a.attnum = i.indkey[place]
    join pg_opclass class on class.oid = i.indclass[place]
    left join pg_amop m on m.amopfamily = class.opcfamily and m.amoplefttype = class.opcintype
      and m.amoprighttype = class.opcintype and m.amopstrategy = 3
      and m.amopmethod = (select oid from pg_am where amname = 'btree')
    left join pg_operator o on o.oid = m.amopopr
    left join pg_namespace os on os.oid = o.oprnamespace
  ) k
  where i.indrelid = c.oid and i.indisunique and i.indimmediate and i.indisvalid
    and i.indpred is null and i.indexprs is null and k.usable
  order by is_identity desc, i.indisprimary desc, i.indexrelid limit 1
) key on true
order by n.nspname, c.relname

-- The parts of the schemas $1 that guard data, by name, in a form that is equal across nodes and versions.
-- Names stay unquoted, as each version has keywords of its own.
with relations as materialized (
  select c.*, n.nspname from (:OWN_RELATIONS) c join pg_namespace n on n.oid = c.relnamespace
)
select nspname as schema, relname as relation, part from relations c, lateral (
  select 'relation of kind ' || relkind::text || case when relrowsecurity then ' with row security' else '' end
  union all
  select format('column %s %s%s', attname, typname, case when atttypmod <> -1 then ' ' || atttypmod end)
  from pg_attribute join pg_type t on t.oid = atttypid
  where attrelid = c.oid and attnum > 0 and not attisdropped and relkind in ('r', 'p')
  union all
  select format('index %s', i.relname) from pg_index join pg_class i on i.oid = indexrelid
  where indrelid = c.oid and (indisvalid and indisready or i.relkind = 'I')
  union all
  select format('constraint %s', conname) from pg_constraint
  where conrelid = c.oid and contype <> 'n' and conname !~ '^reshard_' and conparentid = 0
  union all
  select case when tgisinternal then 'a constraint''s trigger' else format('trigger %s', tgname) end
         || ' in state ' || tgenabled::text
  from pg_trigger where tgrelid = c.oid and tgname !~ '^reshard_' and not (tgisinternal and tgenabled = 'O')
    -- pg_dump does not carry the state of a constraint's triggers, so they count only on the copy.
    and (not tgisinternal or $2)
  union all
  select format('policy %s', polname) from pg_policy where polrelid = c.oid
) parts (part)

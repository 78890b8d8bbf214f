-- The replica identity that a table had before it was given FULL for a publication.
create table reshard.identities (
  schema_name text not null,
  table_name text not null,
  earlier text not null,
  primary key (schema_name, table_name)
);

-- Call it with the table locked, in the transaction that publishes it.
create function reshard.widen_identity(relation regclass) returns void
language plpgsql volatile as $$
declare
  earlier text;
begin
  select case relreplident when 'f' then null when 'n' then 'nothing' else coalesce(
           (select 'using index ' || quote_ident(i.relname) from pg_index join pg_class i on i.oid = indexrelid
            where indrelid = c.oid and indisreplident), 'default') end
  into earlier from pg_class c where oid = relation;
  if earlier is not null then
    insert into reshard.identities
    select nspname, relname, earlier from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = relation
    on conflict on constraint identities_pkey do update set earlier = excluded.earlier;
    execute format('alter table only %s replica identity full', relation);
  end if;
end $$;

-- Whether a publication lists the table, or has its updates or deletes through a parent, a schema or all tables.
create function reshard.needs_identity(relation oid) returns boolean
language sql stable as $$
  with family as (
    select oid, relnamespace from pg_class
    where oid = any(array(select relid::oid from pg_partition_ancestors(relation)) || relation))
  select exists (select from pg_publication_rel where prrelid = relation) or exists (
    select from pg_publication p, family f
    where (pubupdate or pubdelete) and (puballtables
      or exists (select from pg_publication_rel where prpubid = p.oid and prrelid = f.oid)
      or exists (select from pg_publication_namespace where pnpubid = p.oid and pnnspid = f.relnamespace)))
$$;

-- Does nothing while a publication has the table.
create function reshard.restore_identity(relation regclass) returns void
language plpgsql volatile as $$
declare
  clause text;
begin
  execute format('lock table only %s in access exclusive mode', relation);
  delete from reshard.identities i
  where to_regclass(format('%I.%I', i.schema_name, i.table_name)) = relation
    and not reshard.needs_identity(relation)
  returning i.earlier into clause;
  if found then
    execute format('alter table only %s replica identity %s', relation, clause);
  end if;
exception when undefined_object then
  -- The index is gone, so the table stays FULL.
  delete from reshard.identities i where to_regclass(format('%I.%I', i.schema_name, i.table_name)) = relation;
end $$;

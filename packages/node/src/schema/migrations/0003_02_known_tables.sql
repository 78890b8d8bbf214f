-- The tables in which every row of a move's shards is known to have passed the fence, or to have come from the move.
-- The move deletes rows from no other table.
create table reshard.known_tables (
  move uuid not null,
  relation oid not null,
  -- `reshard.attachment` at that time. Null for a table that the move has made, and attaches itself.
  attachment text,
  primary key (move, relation)
);

-- Changes whenever a partition is detached, which takes its row triggers off, or attached.
create or replace function reshard.attachment(relation oid) returns text
language sql stable as $$
  select coalesce(string_agg(i.xmin::text, ' ' order by i.inhrelid), '')
  from pg_catalog.pg_partition_ancestors(relation) a join pg_catalog.pg_inherits i on i.inhrelid = a.relid
$$;

-- The operator's word that the move may delete the table's rows of its shards. If it goes on, it copies the table again.
create or replace function reshard.discard_rows(move uuid, relation regclass) returns void
language sql volatile set search_path = pg_catalog, pg_temp as $$
  insert into reshard.known_tables values (move, relation, reshard.attachment(relation))
  on conflict on constraint known_tables_pkey do update set attachment = excluded.attachment;
  update reshard.objects o set version = 'distrusted'
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where c.oid = relation and o.move = discard_rows.move and o.version is not null
    and (o.definition ->> 'schema', o.definition ->> 'name') = (n.nspname::text, c.relname::text);
  update reshard.streams s set built_for = null where s.move = discard_rows.move;
$$;

revoke all on function reshard.attachment, reshard.discard_rows from public;

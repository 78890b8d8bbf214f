-- The keyspaces of the `rows` layout whose tables this node has.
create table reshard.members (
  keyspace text primary key,
  -- {layout, routing}, so that the control database can be rebuilt from the nodes.
  definition jsonb not null,
  hash text not null,
  shards integer not null,
  schemas text[] not null,
  -- The move that brought the keyspace here and has not opened its shards yet. Till then the tables are its own.
  founder uuid,
  -- What a cancel needs to know: whether it makes the tables, and how their schemas were before.
  makes_tables boolean not null,
  earlier_access jsonb not null
);

-- The replica identity that a table had before it was given FULL for a publication.
create table reshard.identities (
  schema_name text not null,
  table_name text not null,
  earlier text not null,
  primary key (schema_name, table_name)
);

-- The range of a sequence that a move has taken from this node for its target.
create table reshard.blocks (
  move uuid not null,
  sequence text not null,
  block jsonb not null,
  primary key (move, sequence)
);

-- The fence of a row: returns if this node may write to the shard. The shard is null if the row follows a
-- parent that is not there (yet), and then the answer is true: look again at COMMIT.
create function reshard.pass(keyspace text, shard integer) returns boolean
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
declare
  owned boolean;
  gate integer;
begin
  if shard is null then
    return true;
  end if;
  select o.owned, c.gate into owned, gate
  from reshard.ownership o left join reshard.copies c on c.keyspace = pass.keyspace and c.shard = pass.shard
  where o.keyspace = pass.keyspace and o.shard = pass.shard;
  if gate is not null or owned is not true then
    perform reshard.admit(keyspace, shard, gate);
  end if;
  return false;
end $$;

-- The row triggers do their work in WHEN, which queues no event. This runs only for a row that has to be
-- looked at again. Its argument is that expression, and it has no more rights than the writer.
create function reshard.pass_again() returns trigger
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
begin
  execute 'select ' || tg_argv[0] using new;
  return null;
end $$;

-- TRUNCATE writes to every shard that has rows here, including any that a move is bringing or retaining.
create function reshard.fence_truncate() returns trigger
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not reshard.is_mover() then
    perform reshard.admit(keyspace, min(shard), gate) from reshard.copies where keyspace = tg_argv[0]
    group by keyspace, gate;
  end if;
  return null;
end $$;

-- Arguments: keyspace, home node.
create function reshard.fence_reference() returns trigger
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if reshard.is_mover() then
    return null;
  end if;
  raise exception using
    errcode = 'RS001',
    message = format('reference table %s is read-only on this node', tg_relid::regclass),
    detail = json_build_object('keyspace', tg_argv[0], 'shard', null, 'owner', tg_argv[1], 'epoch', null),
    hint = format('Write to it on node %s.', tg_argv[1]);
end $$;

create function reshard.owns_shard(keyspace text, shard integer) returns boolean
language plpgsql stable parallel safe security definer set search_path = pg_catalog, pg_temp as $$
begin
  return exists (
    select from reshard.ownership o where o.keyspace = owns_shard.keyspace and o.shard = owns_shard.shard and o.owned);
end $$;

-- Filters a query across shards: while a row moves, it is on two nodes.
create function reshard.owns(keyspace text, key text) returns boolean
language plpgsql stable parallel safe security definer set search_path = pg_catalog, pg_temp as $$
declare
  member record;
begin
  select m.hash, m.shards into member from reshard.members m where m.keyspace = owns.keyspace;
  if not found then
    raise exception 'this node has no keyspace % of the rows layout', keyspace using errcode = 'undefined_object';
  end if;
  key := coalesce(key, '');
  return reshard.owns_shard(keyspace, (case member.hash
    when 'hashtext' then reshard.hashtext(key)
    when 'murmur3' then reshard.murmur3(key)
    when 'fnv1a' then reshard.fnv1a(key) end % member.shards)::integer);
end $$;

create function reshard.owns(keyspace text, key bigint) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, key::text);

create function reshard.owns(keyspace text, key uuid) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, key::text);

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

-- Does nothing while a publication has the table.
create function reshard.restore_identity(relation regclass) returns void
language plpgsql volatile as $$
declare
  clause text;
begin
  execute format('lock table only %s in access exclusive mode', relation);
  delete from reshard.identities i
  where to_regclass(format('%I.%I', i.schema_name, i.table_name)) = relation
    and not exists (select from pg_publication_rel where prrelid = relation)
  returning i.earlier into clause;
  if found then
    execute format('alter table only %s replica identity %s', relation, clause);
  end if;
exception when undefined_object then
  -- The index is gone, so the table stays FULL.
  delete from reshard.identities i where to_regclass(format('%I.%I', i.schema_name, i.table_name)) = relation;
end $$;

-- The stream lacks something that only a fresh snapshot can give.
create function reshard.demand_refresh(reason text) returns void
language plpgsql volatile as $$
begin
  raise exception '%', reason using errcode = 'RS005';
end $$;

-- What a reader may ask of the `rows` layout. The rule and the ownership rows come from one snapshot.

create function reshard.shard_by_any(rule text, key text) returns integer
language plpgsql stable parallel safe as $$
declare
  shard integer;
begin
  execute 'select ' || format(rule, '$1') into shard using key;
  return shard;
end $$;

create function reshard.shard_by(rule text, key text) returns integer
language plpgsql stable parallel safe as 'begin return reshard.shard_by_any(rule, key); end';

-- EXECUTE plans anew for every row, so the rules in use are written into shard_by.
create function reshard.compile_rules() returns void
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
begin
  if exists (
    select from reshard.members m, pg_proc p
    where p.oid = 'reshard.shard_by'::regproc and strpos(p.prosrc, quote_literal(m.rule)) = 0
  ) then
    execute format(
      'create or replace function reshard.shard_by(rule text, key text) returns integer
       language plpgsql stable parallel safe as %L',
      (select format('begin %s return reshard.shard_by_any(rule, key); end',
                string_agg(distinct format('if rule = %L then return %s; end if;', rule, format(rule, 'key')), ' '))
       from reshard.members));
  end if;
end $$;

-- The shard of a key's canonical text. A key that has none gets the number after the last shard.
create function reshard.shard_of(keyspace text, key text) returns integer
language plpgsql stable strict parallel safe security definer set search_path = pg_catalog, pg_temp as $$
declare
  rule text;
begin
  select m.rule into rule from reshard.members m where m.keyspace = shard_of.keyspace collate "default";
  if not found then
    raise exception 'this node has no keyspace % of the rows layout', keyspace using errcode = 'undefined_object';
  end if;
  return reshard.shard_by(rule, key);
end $$;

create function reshard.owns_shard(keyspace text, shard integer) returns boolean
language plpgsql stable parallel safe security definer set search_path = pg_catalog, pg_temp as $$
begin
  return exists (
    select from reshard.ownership o where o.keyspace = owns_shard.keyspace and o.shard = owns_shard.shard and o.owned);
end $$;

-- Filters a query across shards: while a row moves, it is on two nodes.
create function reshard.owns(keyspace text, key text) returns boolean
language sql stable parallel safe return reshard.owns_shard(keyspace, reshard.shard_of(keyspace, coalesce(key, '')));

create function reshard.owns(keyspace text, key bigint) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, key::text);

create function reshard.owns(keyspace text, key uuid) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, key::text);

create function reshard.owns(keyspace text, key timestamptz) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, round(extract(epoch from key), 6)::text);

create function reshard.owns(keyspace text, key timestamp) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, round(extract(epoch from key), 6)::text);

create function reshard.owns(keyspace text, key date) returns boolean
language sql stable parallel safe return reshard.owns(keyspace, round(extract(epoch from key), 6)::text);

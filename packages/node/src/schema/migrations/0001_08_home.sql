-- The fence around the home of a `rows` keyspace, the one node on which its reference tables are written.

create function reshard.refuse_for_home(keyspace text, home text, why text) returns void
language plpgsql stable as $$
begin
  raise exception using
    errcode = 'RS001',
    message = why,
    detail = json_build_object('keyspace', keyspace, 'shard', null, 'owner', home, 'epoch', null,
      'generation', (select m.generation from reshard.members m where m.keyspace = refuse_for_home.keyspace)),
    hint = format('Write to it on node %s.', home);
end $$;

-- Arguments: keyspace, home node.
create function reshard.fence_reference() returns trigger
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not reshard.is_mover() then
    perform reshard.refuse_for_home(
      tg_argv[0], tg_argv[1], format('reference table %s is read-only on this node', tg_relid::regclass));
  end if;
  return null;
end $$;

-- Starts a client's transaction on what it takes for the home. No trigger sees a read of a former home's
-- reference tables, which lag, or a write to its local tables. Gives NULL, as `enter` does for a shard at rest.
create function reshard.enter_home(keyspace text, node text) returns text
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
  home text := (select m.definition #>> '{layout,home}' from reshard.members m where m.keyspace = enter_home.keyspace);
begin
  if home is distinct from node then
    perform reshard.refuse_for_home(keyspace, home, format('node %s is not the home of keyspace %s', node, keyspace));
  end if;
  return null;
end $$;

-- DROP TRIGGER needs a moment in which no transaction uses the table. A cancelled move that gets none lists its
-- fence trigger here instead, which needs no lock, and the trigger does nothing until it can be dropped.
create table reshard.disarmed (trigger_name name primary key);

-- Arguments: keyspace, shard, gate, and the replica identity to restore when the trigger goes.
create or replace function reshard.fence() returns trigger
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not reshard.is_mover() and not exists (select from reshard.disarmed where trigger_name = tg_name) then
    perform reshard.admit(tg_argv[0], tg_argv[1]::integer, tg_argv[2]::integer);
  end if;
  return null;
end $$;

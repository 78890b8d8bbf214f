-- The CREATE privileges that a try at the cutover has revoked on the shards' schemas. A row commits together with
-- the REVOKE and is deleted together with the GRANT, so any process can give them back, and only once.
create table reshard.withheld (
  move uuid not null,
  attempt integer not null,
  shard integer not null,
  -- Null for PUBLIC.
  grantee text,
  grantable boolean not null
);
-- The table has no key, and a publication of all tables would make the DELETE fail without this.
alter table reshard.withheld replica identity full;

-- Grants them again, under whatever names the move's copies have by now, to the roles that still exist.
create or replace function reshard.restore_withheld(move uuid) returns void
language plpgsql volatile as $$
declare
  g record;
begin
  for g in
    with restored as (delete from reshard.withheld w where w.move = restore_withheld.move returning w.*)
    select c.schema_name, r.grantee, r.grantable
    from restored r join reshard.copies c on (c.move, c.shard) = (r.move, r.shard)
    where r.grantee is null or r.grantee in (select rolname from pg_roles)
  loop
    execute format('grant create on schema %I to %s %s', g.schema_name, coalesce(quote_ident(g.grantee), 'public'),
                   case when g.grantable then 'with grant option' end);
  end loop;
end $$;

-- The same for a process that has no lease, and has seen no sign of life from `attempt`. A try shares the attempt's
-- row until it ends, so with that row locked none is committing. One that could still commit is shut out by
-- raising the attempt. Nobody works under the new number until the control database hands it out, as its next.
create or replace function reshard.call_off_try(move uuid, attempt integer) returns boolean
language plpgsql volatile set lock_timeout = '1s' as $$
begin
  if not exists (select from reshard.withheld w where w.move = call_off_try.move) then
    return false;
  end if;
  perform from reshard.attempts a where (a.move, a.attempt) = (call_off_try.move, call_off_try.attempt) for update;
  if not found then
    return false;
  end if;
  update reshard.attempts a set attempt = a.attempt + 1
  where a.move = call_off_try.move and exists (
    select from reshard.withheld w
    join reshard.copies c on (c.move, c.shard) = (w.move, w.shard)
    join reshard.ownership o on (o.keyspace, o.shard) = (c.keyspace, c.shard)
    where (w.move, w.attempt) = (a.move, a.attempt) and o.owned);
  perform reshard.restore_withheld(move);
  return true;
end $$;

revoke all on function reshard.restore_withheld, reshard.call_off_try from public;

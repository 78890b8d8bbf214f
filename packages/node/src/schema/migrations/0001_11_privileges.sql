-- Default privileges may have handed the new tables to the application's roles.
do $$
declare
  grantee text;
begin
  for grantee in
    select distinct case a.grantee when 0 then 'public' else a.grantee::regrole::text end
    from pg_class c, aclexplode(c.relacl) a
    where c.relnamespace = 'reshard'::regnamespace and a.grantee <> c.relowner
  loop
    execute format('revoke all on all tables in schema reshard from %s', grantee);
  end loop;
end $$;

grant select on reshard.at_rest to public;

revoke all on all functions in schema reshard from public;
grant execute on function
  reshard.enter, reshard.enter_home, reshard.is_mover, reshard.fence, reshard.gone,
  reshard.hashtext, reshard.murmur3, reshard.fnv1a,
  reshard.pass, reshard.pass_again, reshard.fence_truncate, reshard.fence_reference,
  reshard.confirm, reshard.confirm_count, reshard.has_copies, reshard.owns_shard,
  reshard.owns(text, text), reshard.owns(text, bigint), reshard.owns(text, uuid), reshard.shard_of,
  reshard.owns(text, timestamptz), reshard.owns(text, timestamp), reshard.owns(text, date)
to public;

-- The condition of the policy `reshard_all`, which admits every row of a table on which reshard turned row-level
-- security on. PostgreSQL shows a row that any permissive policy admits, so it yields to one of the application's.
-- Whether that is meant to bind the owner too cannot be known: FORCE ROW LEVEL SECURITY was set already.
create function reshard.admits_all(relation regclass) returns boolean
language plpgsql stable parallel safe set search_path = pg_catalog, pg_temp as $$
declare
  policy name := (select min(polname::text) from pg_policy
                  where polrelid = relation and polpermissive and polname <> 'reshard_all');
begin
  if policy is not null and pg_has_role((select relowner from pg_class where oid = relation), 'usage') then
    raise exception using
      errcode = 'object_not_in_prerequisite_state',
      message = format('policy %I on table %s was made after reshard turned row-level security on, so it is not known whether it binds the table''s owner', policy, relation),
      hint = 'Send the layout without "policy", set FORCE or NO FORCE ROW LEVEL SECURITY on the table, and send it with "policy" again.';
  end if;
  return policy is null;
end $$;

-- Default privileges may have let the application's roles call reshard's functions, write to its tables, or create
-- in its schema, where a new overload could be called by a SECURITY DEFINER function. Reading is left as it is.
do $$
declare
  statement text;
begin
  for statement in
    select distinct format('revoke %s from %s cascade', privileges, case grantee when 0 then 'public' else grantee::regrole::text end)
    from (
      select 'create on schema reshard', nspowner, nspacl, true from pg_namespace where nspname = 'reshard'
      union all
      select format('insert, update, delete, truncate, references, trigger on %s', oid::regclass), relowner, relacl, true
      from pg_class where relnamespace = 'reshard'::regnamespace and relkind in ('r', 'v')
      union all
      select format('all on routine %s', oid::regprocedure), proowner, proacl, false
      from pg_proc where pronamespace = 'reshard'::regnamespace
    ) o (privileges, owner, acl, from_public), aclexplode(acl)
    where grantee <> owner and (grantee <> 0 or from_public)
  loop
    execute statement;
  end loop;
end $$;

grant execute on function reshard.admits_all to public;

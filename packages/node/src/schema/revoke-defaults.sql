-- Runs after each migration but the first, in its transaction.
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

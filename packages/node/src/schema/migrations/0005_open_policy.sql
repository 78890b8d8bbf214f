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

grant execute on function reshard.admits_all to public;

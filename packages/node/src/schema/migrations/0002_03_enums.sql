-- How enum labels that are added at the commit point reach the new owner.

create function reshard.labels_of(enum oid) returns text[] language plpgsql stable set enable_seqscan = off as $$
begin
  return array(select enumlabel::text from pg_enum where enumtypid = enum order by enumsortorder);
end $$;

-- The labels of a move's enums. ALTER TYPE ... ADD VALUE finds its type before it waits for any lock, and changes no
-- row that another transaction could hold. It cannot be made to fail, so what it adds is carried over.
create function reshard.read_enums(move uuid) returns jsonb language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return (
    select coalesce(jsonb_agg(jsonb_build_object(
      'shard', o.shard, 'name', t.typname, 'oid', t.oid, 'labels', reshard.labels_of(t.oid))), '[]')
    from reshard.objects_in_copies(move) o, lateral (select * from pg_type where oid = o.objid offset 0) t
    where o.classid = 'pg_type'::regclass and t.typtype = 'e');
end $$;

create function reshard.carry_enums(move uuid, enums jsonb) returns void language plpgsql volatile as $$
declare
  schemas jsonb := reshard.schemas_by_shard(move);
  enum record;
  present text[];
begin
  for enum in
    select format('%s.%I', schemas ->> shard, name)::regtype as type, labels
    from jsonb_to_recordset(enums) e(shard text, name text, labels text[])
    -- Past the commit point, a type that this node lacks must not keep the shards closed.
    where to_regtype(format('%s.%I', schemas ->> shard, name)) is not null
  loop
    present := reshard.labels_of(enum.type);
    continue when present = enum.labels;
    for i in 1 .. cardinality(enum.labels) loop
      continue when enum.labels[i] = any(present);
      if present[i] <> all(enum.labels) then
        execute format('alter type %s rename value %L to %L', enum.type, present[i], enum.labels[i]);
      else
        execute format('alter type %s add value %L %s', enum.type, enum.labels[i],
                       'before ' || nullif(quote_nullable(present[i]), 'NULL'));
      end if;
      present := reshard.labels_of(enum.type);
    end loop;
  end loop;
end $$;

revoke all on function reshard.labels_of, reshard.read_enums, reshard.carry_enums from public;

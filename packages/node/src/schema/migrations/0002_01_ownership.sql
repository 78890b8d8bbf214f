-- The functions that change a shard's owner while writes are paused. No function that runs in the pause has a
-- join whose method or order the planner may choose, so no statistics can slow it.

-- `shards` is [{id, epoch}]. The result has each epoch at its shard's number plus one, and -1 elsewhere.
create function reshard.epochs_by_shard(shards jsonb) returns integer[] language plpgsql immutable as $$
declare
  epochs integer[] := array_fill(-1, array[(select max(id) + 1 from jsonb_to_recordset(shards) s(id integer))]);
  shard record;
begin
  for shard in select * from jsonb_to_recordset(shards) s(id integer, epoch integer) loop
    epochs[shard.id + 1] := shard.epoch;
  end loop;
  return epochs;
end $$;

-- Each of the shards must be one epoch behind.
create or replace function reshard.change_owner(keyspace text, shards jsonb, owner text, owned boolean) returns void
language plpgsql volatile as $$
declare
  epochs integer[] := reshard.epochs_by_shard(shards);
  changed integer;
begin
  update reshard.ownership o set owned = change_owner.owned, owner = change_owner.owner, epoch = o.epoch + 1
  where o.keyspace = change_owner.keyspace and epochs[o.shard + 1] = o.epoch + 1 and o.owned <> change_owner.owned;
  get diagnostics changed = row_count;
  if changed <> jsonb_array_length(shards) then
    raise exception 'the ownership rows of keyspace % are not what the move expects', keyspace using errcode = 'RS003';
  end if;
end $$;

-- Swaps each copy of a move with what stands aside. Renaming a schema locks none of its tables.
create or replace function reshard.place_copies(move uuid, hidden boolean) returns void
language plpgsql volatile set enable_seqscan = off set jit = off as $$
declare
  c record;
begin
  for c in
    select p.*, o.schema_name as own_name from reshard.copies p, lateral (
      select schema_name from reshard.ownership where (keyspace, shard) = (p.keyspace, p.shard) offset 0) o
    where p.move = place_copies.move and hidden = (p.schema_name = o.schema_name) for update of p
  loop
    update reshard.copies set schema_name = case when hidden then c.retired_name else c.own_name end
    where (keyspace, shard) = (c.keyspace, c.shard);
    perform reshard.rename_schema(c.own_name, case when hidden then c.retired_name else c.aside_name end);
    perform reshard.rename_schema(case when hidden then c.aside_name else c.retired_name end, c.own_name);
  end loop;
end $$;

-- The objects directly in the schemas of a move's copies. OFFSET 0 makes each a lookup by pg_depend's index.
create function reshard.objects_in_copies(move uuid) returns table (shard integer, classid oid, objid oid)
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return query select c.shard, d.classid, d.objid from reshard.copies c, lateral (
    select * from pg_depend
    where refclassid = 'pg_namespace'::regclass and refobjid = to_regnamespace(quote_ident(c.schema_name)) offset 0) d
  where c.move = objects_in_copies.move and c.schema_name is not null;
end $$;

-- By shard number, the quoted names of a move's schemas on this node.
create function reshard.schemas_by_shard(move uuid) returns jsonb language sql stable as $$
  select jsonb_object_agg(shard, quote_ident(schema_name)) from reshard.copies c where c.move = schemas_by_shard.move
$$;

-- Makes this node the owner. Locking the attempt row exclusively waits out the forward stream's last
-- transaction, and the marker comes before any client's write, so the reverse stream starts there.
-- `carried` is {sequences, enums}.
drop function reshard.open_shards(uuid, integer, text, jsonb, text, jsonb);
create function reshard.open_shards(
  move uuid, attempt integer, keyspace text, shards jsonb, node text, carried jsonb
) returns pg_lsn language plpgsql volatile as $$
declare
  epochs integer[] := reshard.epochs_by_shard(shards);
  stream reshard.streams;
  joining text;
begin
  perform from reshard.attempts a where a.move = open_shards.move for update;
  perform reshard.check_attempt(move, attempt);
  if exists (
    select from reshard.ownership o
    where o.keyspace = open_shards.keyspace and o.epoch >= nullif(epochs[o.shard + 1], -1)
  ) then
    return (select opened_at from reshard.streams s where s.move = open_shards.move);
  end if;
  if jsonb_array_length(carried -> 'sequences') > 0 then
    perform reshard.carry_sequences(move, carried -> 'sequences');
  end if;
  if jsonb_array_length(carried -> 'enums') > 0 then
    perform reshard.carry_enums(move, carried -> 'enums');
  end if;
  perform reshard.change_owner(keyspace, shards, node, true);
  update reshard.members m set founder = null where m.founder = open_shards.move;
  update reshard.streams s set opened_at = pg_logical_emit_message(true, 'reshard', 'opened'), sequences = null, annotations = null
  where s.move = open_shards.move returning * into stream;
  if not found then
    raise exception 'this node holds no copy from move %', move using errcode = 'RS003';
  end if;
  foreach joining in array stream.rejoins || stream.joins loop
    begin
      execute joining;
    -- Past the commit point, a publication or a table that has gone must not keep the shards closed.
    exception when duplicate_object or undefined_object or undefined_table or undefined_column then null;
    end;
  end loop;
  return stream.opened_at;
end $$;

revoke all on function reshard.epochs_by_shard, reshard.objects_in_copies, reshard.schemas_by_shard,
  reshard.open_shards from public;

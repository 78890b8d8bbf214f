-- The keyspaces of the `rows` layout whose tables this node has.
create table reshard.members (
  keyspace text primary key,
  -- {layout, routing, generation}, so that the control database can be rebuilt from the nodes.
  definition jsonb not null,
  -- The routing as an expression, with %s for a key's canonical text.
  rule text not null,
  shards integer not null,
  schemas text[] not null,
  -- The move that brought the keyspace here and has not opened its shards yet. Till then the tables are its own.
  founder uuid,
  -- What a cancel needs to know: whether it makes the tables, and how their schemas were before.
  makes_tables boolean not null,
  earlier_access jsonb not null,
  -- The function that the keyed tables' triggers call, and the shards that it lets through with no lookup.
  fence name not null,
  settled bytea,
  generation integer not null,
  -- While the rule changes: the shards that this node owned, as the generation before numbered them.
  earlier bytea,
  -- The transactions that were open when that generation ended.
  stragglers text[],
  -- The latest change of the rule, for a node that has missed it.
  transition jsonb,
  -- A shard was taken from this node with no move, so its rows may have stayed.
  has_strays boolean not null default false
);

-- Each ownership row says under which rule its number holds, so that `enter` needs no second lookup.
alter table reshard.ownership add column generation integer not null default 1;

-- The shards for which `enter` has nothing to do or say. A prepared statement that looks here first saves
-- most of the call's cost, and holds the same lock on the ownership table.
create view reshard.at_rest as
select keyspace, shard, generation from reshard.ownership o
where owned and not exists (select from reshard.copies c where c.keyspace = o.keyspace and c.shard = o.shard);

create function reshard.stamp_generation() returns trigger
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
begin
  new.generation := coalesce((select generation from reshard.members where keyspace = new.keyspace), 1);
  return new;
end $$;

create trigger stamp_generation before insert on reshard.ownership for each row
  execute function reshard.stamp_generation();
alter table reshard.ownership enable always trigger stamp_generation;

-- The range of a sequence that a move has taken from this node for its target.
create table reshard.blocks (
  move uuid not null,
  sequence text not null,
  block jsonb not null,
  primary key (move, sequence)
);

-- The fence of a row: returns if this node may write to the shard. The shard is null if the row follows a
-- parent that is not there (yet), and then the answer is true: look again at COMMIT.
create function reshard.pass(keyspace text, shard integer, generation integer) returns boolean
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
declare
  owned boolean;
  gate integer;
begin
  if shard is null then
    -- A node that is being founded may not have the foreign key yet that would refuse an orphan.
    if exists (select from reshard.members m where m.keyspace = pass.keyspace and founder is not null) then
      perform reshard.refuse(keyspace, shard);
    end if;
    return true;
  end if;
  select o.owned, c.gate into owned, gate
  from reshard.ownership o left join reshard.copies c on c.keyspace = pass.keyspace and c.shard = pass.shard
  where o.keyspace = pass.keyspace and o.shard = pass.shard and o.generation = pass.generation;
  -- The caller's code and its snapshot may be of two generations. No shard moves meanwhile, so all that
  -- this node owns is settled, and does not come here.
  if not found then
    perform reshard.refuse(keyspace, case when not exists (
      select from reshard.members m where (m.keyspace, m.generation, m.shards) = (pass.keyspace, pass.generation, shard)
    ) then shard end, 'no shard of keyspace %2$s on this node takes the row''s key');
  elsif gate is not null or not owned then
    perform reshard.admit(keyspace, shard, gate);
  end if;
  return false;
end $$;

-- A bit for each shard that this node owns and that is in no move, and a clear one for keys that have no shard.
create function reshard.settled_shards(keyspace text, shards integer) returns bytea
language sql volatile as $$
  select string_agg(set_byte('\x00', 0, coalesce(bits, 0)), '' order by place)
  from generate_series(0, shards / 8) place left join (
    select shard / 8, bit_or(1 << shard % 8) from reshard.ownership o
    where o.keyspace = settled_shards.keyspace and owned
      and not exists (select from reshard.copies c where (c.keyspace, c.shard) = (o.keyspace, o.shard))
    group by 1) bytes (place, bits) using (place)
$$;

-- A lookup for every row written would cost the application a fifth of its throughput, so the settled
-- shards are written into the fence's own code. A transaction may go on running the code that it has
-- begun with, so whoever clears a bit must wait out all older transactions before relying on that.
create function reshard.compile_fences() returns trigger
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
declare
  m reshard.members;
begin
  -- A cutover changes only shards that are in a move, and must not spend its pause here.
  if tg_op = 'UPDATE' then
    if not exists (select keyspace, shard from changed except select keyspace, shard from reshard.copies) then
      return null;
    end if;
  end if;
  for m in select * from reshard.members where settled is distinct from reshard.settled_shards(keyspace, shards)
    order by keyspace for update
  loop
    update reshard.members set settled = reshard.settled_shards(keyspace, shards) where keyspace = m.keyspace
    returning settled into m.settled;
    execute format(
      'create or replace function reshard.%I(old text, new text) returns boolean language plpgsql volatile as %L;
       grant execute on function reshard.%1$I to public',
      m.fence, format($body$
        begin
          if reshard.is_mover() then
            return false;
          end if;
          if pg_catalog.get_bit(%4$L::pg_catalog.bytea, %2$s) operator(pg_catalog.=) 0 then
            perform reshard.pass(%1$L, %2$s, %5$s);
          end if;
          if coalesce(old, '') collate pg_catalog."C" operator(pg_catalog.<>) coalesce(new, '') then
            if pg_catalog.get_bit(%4$L::pg_catalog.bytea, %3$s) operator(pg_catalog.=) 0 then
              perform reshard.pass(%1$L, %3$s, %5$s);
            end if;
          end if;
          return false;
        end $body$, m.keyspace, format(m.rule, 'coalesce(new, '''')'), format(m.rule, 'coalesce(old, '''')'),
        m.settled, m.generation));
  end loop;
  return null;
end $$;

create trigger compile_fences after insert on reshard.members execute function reshard.compile_fences();
create trigger compile_fences after insert or delete on reshard.ownership execute function reshard.compile_fences();
create trigger recompile_fences after update on reshard.ownership referencing new table as changed
  execute function reshard.compile_fences();
create trigger compile_fences after insert or delete on reshard.copies execute function reshard.compile_fences();
alter table reshard.members enable always trigger compile_fences;
alter table reshard.ownership enable always trigger compile_fences, enable always trigger recompile_fences;
alter table reshard.copies enable always trigger compile_fences;

-- The row triggers do their work in WHEN, which queues no event. This runs only for a row that has to be
-- looked at again. Its argument is that expression, and it has no more rights than the writer.
create function reshard.pass_again() returns trigger
language plpgsql volatile set search_path = pg_catalog, pg_temp as $$
begin
  execute 'select ' || tg_argv[0] using new;
  return null;
end $$;

-- TRUNCATE writes to every shard that has rows here, including any that a move is bringing or retaining.
create function reshard.fence_truncate() returns trigger
language plpgsql volatile security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not reshard.is_mover() then
    perform reshard.admit(keyspace, min(shard), gate) from reshard.copies where keyspace = tg_argv[0]
    group by keyspace, gate;
  end if;
  return null;
end $$;

-- The stream lacks something that only a fresh snapshot can give.
create function reshard.demand_refresh(reason text) returns void
language plpgsql volatile as $$
begin
  raise exception '%', reason using errcode = 'RS005';
end $$;

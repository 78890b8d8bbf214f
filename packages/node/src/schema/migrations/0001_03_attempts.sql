create function reshard.end_earlier_sessions(prefix text, attempt integer) returns void
language sql volatile as $$
  select pg_stat_clear_snapshot();
  select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and pg_has_role(usesysid, 'usage')
    and substring(application_name from '^' || prefix || ' (\d{1,9}) ')::integer < attempt;
$$;

create function reshard.check_attempt(move uuid, attempt integer) returns void
language plpgsql volatile as $$
begin
  perform from reshard.attempts a where a.move = check_attempt.move and a.attempt = check_attempt.attempt
    for share;
  if not found then
    raise exception 'attempt % at move % has been superseded', attempt, move using errcode = 'RS002';
  end if;
end $$;

-- Once this has committed, no transaction of an earlier attempt is open here, and none can start.
create function reshard.raise_attempt(move uuid, attempt integer, prefix text) returns void
language plpgsql volatile set lock_timeout = '2s' as $$
begin
  perform reshard.end_earlier_sessions(prefix, attempt);
  insert into reshard.attempts as a values (move, attempt)
    on conflict on constraint attempts_pkey do update set attempt = greatest(a.attempt, excluded.attempt);
  perform reshard.check_attempt(move, attempt);
  perform reshard.end_earlier_sessions(prefix, attempt);
end $$;

-- Starts every transaction that changes a copy.
create function reshard.check_receiver(move uuid, attempt integer) returns void
language plpgsql volatile as $$
begin
  perform reshard.check_attempt(move, attempt);
  if exists (
    select from reshard.copies c join reshard.ownership o using (keyspace, shard)
    where c.move = check_receiver.move and o.owned
  ) then
    raise exception 'this node owns the shards of move %, so its copy must not be changed', move
      using errcode = 'RS003';
  end if;
end $$;

-- A streamed change did not find the row that it changed on the other node.
create function reshard.diverge(relation text, keys text[]) returns void
language plpgsql volatile as $$
begin
  raise exception 'the copy of % lacks rows that the stream changes', relation
    using errcode = 'RS004', detail = to_json(keys);
end $$;

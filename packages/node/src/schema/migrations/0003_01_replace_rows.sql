-- How a reference table changes on a node that follows the home, where the application's foreign keys refer to it.
--
-- A foreign key's check that waits for a row follows an UPDATE of it, but fails after a DELETE, even if the same
-- transaction inserts the row again. So a value that a foreign key can refer to must stay in its row, or else the
-- checks must be made to wait for the table.

-- Updates the rows at the ctids `olds` to the rows of `staged` at the ctids `news`.
create or replace function reshard.update_rows(relation regclass, olds tid[], staged regclass, news tid[])
returns void language plpgsql volatile as $$
declare
  pairs constant text := format('from unnest($1, $2) with ordinality p (old_row, new_row, n), %s s
    where t.ctid = p.old_row and s.ctid = p.new_row', staged);
  assignments text;
  identities text;
  differs boolean;
  unique_column record;
  spare text;
begin
  select string_agg(format('%1$I = s.%1$I', attname), ', ') filter (where attidentity <> 'a'),
         string_agg(format('t.%1$I <> s.%1$I', attname), ' or ') filter (where attidentity = 'a')
  into assignments, identities
  from pg_attribute where attrelid = relation and attnum > 0 and not attisdropped and attgenerated = '';
  if identities is not null then
    execute format('select exists (select from only %s t where exists (select %s and (%s)))', relation, pairs, identities)
    into differs using olds, news;
    if differs then
      raise exception 'no UPDATE can set an identity column' using errcode = 'generated_always';
    end if;
  end if;
  begin
    execute format('update only %s t set %s %s', relation, assignments, pairs) using olds, news;
    return;
  exception when unique_violation or exclusion_violation then null;
  end;

  -- Unique indexes are checked row by row, so a value that passes between rows must first leave its old row.
  -- That gets a spare value, the first that the column takes. No other transaction ever sees it.
  for unique_column in
    select attname as name, format_type(atttypid, atttypmod) as type from pg_attribute a
    where attrelid = relation and attnum > 0 and attidentity <> 'a' and attgenerated = '' and exists (
      select from pg_index i where indrelid = relation and (indisunique or indisexclusion) and (
        attnum = any(indkey) or exists (
          select from pg_depend where (classid, objid) = ('pg_class'::regclass, indexrelid)
            and (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, relation, attnum))))
  loop
    foreach spare in array array[
      'null',
      'false',
      format('greatest((select max(%1$I) from only %2$s), (select max(%1$I) from %3$s)) + p.n::integer',
        unique_column.name, relation, staged),
      format('md5(random()::text)::%s', unique_column.type)
    ] loop
      begin
        execute format(
          'with moved as (update only %1$s t set %2$I = %3$s %4$s and t.%2$I::text is distinct from s.%2$I::text
                          returning p.n, t.ctid)
           select array_agg(coalesce(moved.ctid, p.old_row) order by n)
           from unnest($1) with ordinality p (old_row, n) left join moved using (n)',
          relation, unique_column.name, spare, pairs) into olds using olds, news;
        exit;
      exception when data_exception or integrity_constraint_violation or syntax_error_or_access_rule_violation then null;
      end;
    end loop;
  end loop;
  execute format('update only %s t set %s %s', relation, assignments, pairs) using olds, news;
end $$;

-- Replaces the table's rows at the ctids `olds` by the rows of the table `staged`. Unless the caller has `locked`
-- the table in EXCLUSIVE mode, it fails with RS006 where that is needed. It leaves `staged` as it is.
create or replace function reshard.replace_rows(relation regclass, olds tid[], staged regclass, locked boolean)
returns void language plpgsql volatile set enable_seqscan = on as $$
declare
  columns text;
  news tid[];
  pairing text;
  kept_olds tid[];
  kept_news tid[];
  ambiguous boolean;
  give_up_at timestamptz;
  timeout constant text := current_setting('lock_timeout');
begin
  -- This keeps out a new foreign key.
  execute format('lock table only %s in row exclusive mode', relation);
  select string_agg(quote_ident(attname), ', ' order by attnum) into columns
  from pg_attribute where attrelid = staged and attnum > 0;

  -- Rows that are the same before and after stay untouched.
  execute format(
    'select coalesce(array_agg(place) filter (where is_old), ''{}''), coalesce(array_agg(place) filter (where not is_old), ''{}'')
     from (select is_old, place, row_number() over (partition by image, is_old) as n,
                  least(count(*) filter (where is_old) over same, count(*) filter (where not is_old) over same) as common
           from (select true, ctid, row(%1$s)::text collate "C" from only %2$s where ctid = any($1)
                 union all select false, ctid, row(%1$s)::text from %3$s) versions (is_old, place, image)
           window same as (partition by image)) counted
     where n > common', columns, relation, staged) into olds, news using olds;

  -- An old and a new row are one row if they agree in a key that a foreign key refers to.
  select string_agg(format(
    'select max(place) filter (where is_old), max(place) filter (where not is_old)
     from (select true, ctid, row(%1$s) from only %2$s where ctid = any($1) and num_nulls(%1$s) = 0
           union all select false, ctid, row(%1$s) from %3$s where ctid = any($2)) versions (is_old, place, key)
     group by key having bool_or(is_old) and not bool_and(is_old)', key, relation, staged), ' union '),
    bool_or(generated)
  into pairing, ambiguous
  from (select distinct string_agg(quote_ident(attname), ', ' order by attnum) as key, bool_or(attgenerated <> '') as generated
        from pg_constraint c join pg_attribute on attrelid = confrelid and attnum = any(confkey)
        where contype = 'f' and confrelid = relation group by c.oid) keys;
  if locked or pairing is null or olds = '{}' or news = '{}' then
    ambiguous := false;
  elsif not ambiguous then
    execute format(
      'select array_agg(old_row), array_agg(new_row), count(distinct old_row) < count(*) or count(distinct new_row) < count(*)
       from (%s) pairs (old_row, new_row)', pairing) into kept_olds, kept_news, ambiguous using olds, news;
    olds := array(select unnest(olds) except select unnest(kept_olds));
    news := array(select unnest(news) except select unnest(kept_news));
  end if;

  -- FOR KEY SHARE does not queue behind a waiting DELETE, or an UPDATE of a unique column, so overlapping writers
  -- could keep such a wait going for ever. A request for the table's lock does queue them.
  perform set_config('lock_timeout', '5', true);
  while not ambiguous loop
    begin
      execute format('delete from only %s where ctid = any($1)', relation) using olds;
      if kept_olds is not null then
        perform reshard.update_rows(relation, kept_olds, staged, kept_news);
      end if;
      execute format('insert into %s %s overriding system value select %s from %s where ctid = any($1)',
        relation, '(' || columns || ')', columns, staged) using news;
      perform set_config('lock_timeout', timeout, true);
      return;
    exception
      when lock_not_available then
        give_up_at := coalesce(give_up_at, clock_timestamp() + interval '200 ms');
        exit when clock_timestamp() > give_up_at;
        perform pg_sleep(0.01);
      when unique_violation or exclusion_violation or generated_always then
        exit when kept_olds is not null;
        raise;
    end;
  end loop;
  raise exception 'the change to % needs the table''s lock', relation using errcode = 'RS006';
end $$;

revoke all on function reshard.update_rows, reshard.replace_rows from public;

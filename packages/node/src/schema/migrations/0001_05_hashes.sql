-- The routing hashes, each of a key's canonical text in UTF-8, as an unsigned 32-bit number.

-- In another encoding the bytes must be converted first, and an array is the one way to hash a bytea
-- on every version: its hash is that of its only element plus 31.
do $$
begin
  execute 'create function reshard.hashtext(key text) returns bigint language sql immutable parallel safe return '
    || case current_setting('server_encoding')
         when 'UTF8' then 'hashtext(key collate "C") & 4294967295'
         else '(hash_array(array[convert_to(key, ''UTF8'')]) - 31::bigint) & 4294967295' end;
end $$;

create function reshard.fnv1a(key text) returns bigint
language plpgsql immutable strict parallel safe set search_path = pg_catalog, pg_temp as $$
declare
  bytes bytea := convert_to(key, 'UTF8');
  hash bigint := 2166136261;
begin
  for i in 0 .. length(bytes) - 1 loop
    hash := ((hash # get_byte(bytes, i)) * 16777619) & 4294967295;
  end loop;
  return hash;
end $$;

-- The multipliers are written as signed 32-bit numbers, so that no product overflows a bigint.
create function reshard.murmur3(key text) returns bigint
language plpgsql immutable strict parallel safe set search_path = pg_catalog, pg_temp as $$
declare
  bytes bytea := convert_to(key, 'UTF8');
  size integer := length(bytes);
  hash bigint := 0;
  word bigint;
begin
  bytes := bytes || decode('000000', 'hex');
  for i in 0 .. size - 1 by 4 loop
    word := ((get_byte(bytes, i) + get_byte(bytes, i + 1) * 256 + get_byte(bytes, i + 2) * 65536
              + get_byte(bytes, i + 3) * 16777216::bigint) * -862048943) & 4294967295;
    hash := hash # (((((word << 15) | (word >> 17)) & 4294967295) * 461845907) & 4294967295);
    if i + 4 <= size then
      hash := (((hash << 13) | (hash >> 19)) * 5 + 3864292196) & 4294967295;
    end if;
  end loop;
  hash := hash # size;
  hash := ((hash # (hash >> 16)) * -2048144789) & 4294967295;
  hash := ((hash # (hash >> 13)) * -1028477387) & 4294967295;
  return hash # (hash >> 16);
end $$;

import { exists, literal, one, type Queryable, rows } from "@reshard/postgres";
import { moveNames } from "../names.ts";
import { whenReleased } from "./slots.ts";

export const ORIGIN_FUNCTIONS = ["create(text)", "drop(text)", "session_setup(text)", "session_reset()"].map(
  (name) => `pg_replication_origin_${name}`,
);

/** Origins belong to the server, which both nodes may share, so their names hold the database's OID. */
const prefixSql = (move: string) =>
  `(select ${literal(`${moveNames(move).prefix}_`)} || oid || '_' from pg_database where datname = current_database())`;

async function findOrigins(client: Queryable, move: string): Promise<string[]> {
  const sql = `select roname as name from pg_replication_origin where starts_with(roname, ${prefixSql(move)}) order by 1`;
  return (await rows<{ name: string }>(client, sql)).map(({ name }) => name);
}

export async function maySetOrigin(client: Queryable): Promise<boolean> {
  const sql = `select bool_and(has_function_privilege(oid, 'execute')) as may from pg_proc
    where pronamespace = 'pg_catalog'::regnamespace and proname = any($1)`;
  return (await one<{ may: boolean }>(client, sql, [ORIGIN_FUNCTIONS.map((name) => name.split("(")[0])])).may;
}

/** Whether anything but reshard decodes this database's changes. */
export async function hasConsumers(client: Queryable): Promise<boolean> {
  const sql =
    "select from pg_replication_slots where database = current_database() and slot_name !~ '^reshard_'";
  return exists(client, sql);
}

/** Makes the move's origin `number` unless it exists, and returns its name. Null if fewer than `spare` would be left. */
export async function makeOrigin(
  client: Queryable,
  guard: string,
  move: string,
  number: number,
  spare: number,
): Promise<string | null> {
  const [made] = await rows<{ name: string }>(
    client,
    `${guard};
     select name, case when not present then pg_replication_origin_create(name) end
     from (select ${prefixSql(move)} || ${number} as name) wanted,
          lateral (select count(*) as used, coalesce(bool_or(roname = name), false) as present from pg_replication_origin) o
     where present or used + ${spare} < coalesce(current_setting('max_active_replication_origins', true),
                                                 current_setting('max_replication_slots'))::integer`,
  );
  return made?.name ?? null;
}

export function setOrigin(client: Queryable, name: string): Promise<void> {
  return whenReleased(client, `select pg_replication_origin_session_setup(${literal(name)})`);
}

/** Takes one of a move's origins, if it has any, inside a transaction. An error would end that, so it retries in SQL. */
export async function borrowOrigin(client: Queryable, move: string): Promise<boolean> {
  const [name] = (await maySetOrigin(client)) ? await findOrigins(client, move) : [];
  if (!name) return false;
  const body = `begin
    for tries in 1..300 loop
      begin
        perform pg_replication_origin_session_setup(${literal(name)});
        return;
      exception when object_in_use then perform pg_sleep(0.01);
      end;
    end loop;
    raise lock_not_available using message = 'the replication origin of the move is in use';
  end`;
  await client.query(`do ${literal(body)}`);
  return true;
}

export async function resetOrigin(client: Queryable): Promise<void> {
  await client.query("select pg_replication_origin_session_reset()");
}

/** `guard` is a statement that may veto each drop. */
export async function dropOrigins(
  client: Queryable,
  move: string,
  { guard = "", except = "" } = {},
): Promise<void> {
  for (const name of await findOrigins(client, move))
    if (name !== except)
      await whenReleased(client, `${guard}; select pg_replication_origin_drop(${literal(name)})`);
}

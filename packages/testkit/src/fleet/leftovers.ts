import type { Database } from "../servers/database.ts";

/** What a move may leave in a node's database, as "slot x", "publication x", "trigger x on t" and "schema x". */
export async function leftovers(node: Pick<Database, "query">): Promise<string[]> {
  const rows = await node.query<{ thing: string }>(`
    select kind || ' ' || name || place as thing from (
      select 'slot', slot_name::text, '' from pg_replication_slots where database = current_database()
      union all select 'publication', pubname, '' from pg_publication
      union all select 'trigger', tgname, ' on ' || tgrelid::regclass from pg_trigger
      union all select 'event trigger', evtname, '' from pg_event_trigger where evtname not in ('reshard_ddl', 'reshard_drop')
      union all select 'schema', nspname, '' from pg_namespace
    ) things (kind, name, place)
    where starts_with(name, 'reshard_')
    order by 1`);
  return rows.map((row) => row.thing);
}

import { type Queryable, rows } from "@reshard/postgres";
import { moveNames } from "../names.ts";
import { isInstalled } from "../schema/format.ts";

/** All that one move or feed has on one node. */
export interface Trace {
  /** The end of the move's id, which is all that an object's name holds. */
  tag: string;
  id: string | null;
  attempt: number | null;
  slots: string[];
  publications: string[];
  /** Retired copies, and what stands aside. */
  schemas: string[];
  /** The shards whose tables have the move's trigger. `alone`: the doctor has not fenced them too. */
  fences: { keyspace: string; shard: number; alone: boolean }[];
  /** `shown`: a schema under the shard's own name. */
  copies: { keyspace: string; shard: number; shown: boolean }[];
  /** The tables of the `reshard` schema that have rows of the move. */
  records: string[];
  /** The move has made this node the owner, now or earlier. */
  opened: boolean;
}

export const tagOf = (id: string): string => moveNames(id).prefix.replace("reshard_", "");

const RECORD_TABLES = ["attempts", "copies", "streams", "objects", "chunks", "proofs", "blocks"];

const NAMED = `
  select kind, name, arguments, alone, substring(name from '^reshard_([0-9a-f]{12})') as tag from (
    select 'slots', slot_name::text, null::bytea, null::boolean from pg_replication_slots
    where database = current_database() and not temporary
    union select 'publications', pubname, null, null from pg_publication
    union select 'schemas', nspname, null, null from pg_namespace
    union select 'fences', tgname, tgargs,
      not exists (select from pg_trigger d where d.tgrelid = t.tgrelid and d.tgname = 'reshard_deposed')
    from pg_trigger t
  ) things (kind, name, arguments, alone)
  where name ~ ('^reshard_[0-9a-f]{12}' || case kind
    when 'fences' then '$' when 'schemas' then '_(retired|aside)_\\d+$' else '_(forward|backward)$' end)
  order by name`;

const RECORDED = `
  select move as id, array_agg(name order by name) as records,
         (select attempt from reshard.attempts a where a.move = r.move) as attempt,
         exists (select from reshard.streams s where s.move = r.move and opened_at is not null) as opened,
         array(select json_build_object('keyspace', keyspace, 'shard', shard,
                                        'shown', coalesce(schema_name <> retired_name, false))
               from reshard.copies c where c.move = r.move order by shard) as copies
  from (${RECORD_TABLES.map((table) => `select move, '${table}' as name from reshard.${table}`).join(" union ")}
        union select founder, 'members' from reshard.members where founder is not null) r
  group by move`;

interface Named {
  kind: "slots" | "publications" | "schemas" | "fences";
  name: string;
  arguments: Buffer | null;
  alone: boolean;
  tag: string;
}

export async function readTraces(client: Queryable): Promise<Trace[]> {
  const traces = new Map<string, Trace>();
  function traceOf(tag: string): Trace {
    const lists = { slots: [], publications: [], schemas: [], fences: [], copies: [], records: [] };
    const trace = traces.get(tag) ?? { tag, id: null, attempt: null, opened: false, ...lists };
    traces.set(tag, trace);
    return trace;
  }
  for (const thing of await rows<Named>(client, NAMED)) {
    const [keyspace = "", shard] = String(thing.arguments).split("\0");
    if (thing.kind === "fences")
      traceOf(thing.tag).fences.push({ keyspace, shard: Number(shard), alone: thing.alone });
    else traceOf(thing.tag)[thing.kind].push(thing.name);
  }
  for (const record of (await isInstalled(client)) ? await rows<{ id: string }>(client, RECORDED) : []) {
    Object.assign(traceOf(tagOf(record.id)), record);
  }
  return [...traces.values()];
}

// Finds what moves have put on a node by looking at the node alone, and deals with it when no worker can.
import {
  dropSchema,
  findSchemas,
  ident,
  lockBriefly,
  type NodeAddress,
  type Queryable,
  rows,
  withClient,
} from "@reshard/postgres";
import { moveNames } from "./names.ts";
import { dropOrigins } from "./replication/origins.ts";
import { dropPublication } from "./replication/publications.ts";
import { dropSlot } from "./replication/slots.ts";
import { isInstalled } from "./schema/format.ts";
import { forgetMoveSql } from "./stores/attempts.ts";
import { findWidened } from "./stores/tables.ts";

/** All that one move or feed has on one node. */
export interface MoveObjects {
  /** The end of the move's id, which is all that an object's name holds. */
  tag: string;
  id: string | null;
  attempt: number | null;
  slots: string[];
  publications: string[];
  /** Old copies under their retired names, and tombstones or empty schemas that have made way for a copy. */
  schemas: string[];
  /** The shards whose tables have the move's trigger. `alone`: they lack the trigger of `fenceLostShard`. */
  fences: { keyspace: string; shard: number; alone: boolean }[];
  /** `shown`: the copy is a schema, and has the shard's own name rather than its retired one. */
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

export async function readMoveObjects(client: Queryable): Promise<MoveObjects[]> {
  const byTag = new Map<string, MoveObjects>();
  function objectsOf(tag: string): MoveObjects {
    const lists = { slots: [], publications: [], schemas: [], fences: [], copies: [], records: [] };
    const objects = byTag.get(tag) ?? { tag, id: null, attempt: null, opened: false, ...lists };
    byTag.set(tag, objects);
    return objects;
  }
  for (const thing of await rows<Named>(client, NAMED)) {
    const [keyspace = "", shard] = String(thing.arguments).split("\0");
    if (thing.kind === "fences")
      objectsOf(thing.tag).fences.push({ keyspace, shard: Number(shard), alone: thing.alone });
    else objectsOf(thing.tag)[thing.kind].push(thing.name);
  }
  for (const record of (await isInstalled(client)) ? await rows<{ id: string }>(client, RECORDED) : []) {
    Object.assign(objectsOf(tagOf(record.id)), record);
  }
  return [...byTag.values()];
}

/** Takes the streams and records of a move or feed off a node, and those of `schemas` that hold no data. */
export function removeStreams(node: NodeAddress, id: string, schemas: string[] = []): Promise<void> {
  const streams = (["forward", "backward"] as const).map(moveNames(id).stream);
  return withClient(node, async (client) => {
    for (const { name, holdsObjects, tombstone } of await findSchemas(client, schemas))
      if (tombstone || !holdsObjects) await dropSchema(client, name);
    for (const name of streams) await dropSlot(client, name);
    await dropOrigins(client, id);
    await client.query("set lock_timeout = '1s'");
    for (const name of streams) await dropPublication(client, name);
    if (!(await isInstalled(client))) return;
    for (const table of await findWidened(client))
      await lockBriefly(client, table, `select reshard.restore_identity(${table.oid})`);
    await client.query(forgetMoveSql(id, ["attempts", "streams", "objects", "chunks", "proofs", "blocks"]));
  });
}

/**
 * Keeps a move that no worker holds from harming a node. A frozen worker's sessions hold snapshots and
 * locks that no timeout ends. And a published table that DDL has left without a replica identity refuses
 * the application's updates, so it leaves the publication, which only means that it is copied again.
 * Returns the names of those tables.
 */
export function defuseAbandonedMove(
  node: NodeAddress,
  move: { id: string; attempt: number },
): Promise<string[]> {
  const { prefix } = moveNames(move.id);
  return withClient(node, async (client) => {
    if (!(await isInstalled(client))) return [];
    await client.query("select reshard.end_earlier_sessions($1, $2)", [prefix, move.attempt + 1]);
    await client.query("set lock_timeout = '1s'");
    const keyless = await rows<{ publication: string; name: string }>(
      client,
      `select pubname as publication, prrelid::regclass::text as name
       from pg_publication p join pg_publication_rel on prpubid = p.oid join pg_class c on c.oid = prrelid
       where starts_with(pubname, $1) and relreplident <> 'f' and not exists (
         select from pg_index where indrelid = c.oid and indisvalid and indimmediate
           and case relreplident when 'd' then indisprimary when 'i' then indisreplident end)`,
      [prefix],
    );
    for (const { publication, name } of keyless) {
      await client.query(`alter publication ${ident(publication)} drop table only ${name}`);
    }
    return keyless.map(({ name }) => name);
  });
}

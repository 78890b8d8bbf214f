// `reshard.ownership`: the owner and epoch of each shard that the node has heard of. `reshard.counts`: their number.
import {
  exists,
  findSchemas,
  type Holder,
  ident,
  literal,
  lockBriefly,
  type Queryable,
  RELATIONS,
  rows,
  transaction,
} from "@reshard/postgres";
import { ReshardError, type ShardMap } from "@reshard/shardmap";
import type { MovingShard, SchemaShard } from "../names.ts";
import { isInstalled } from "../schema/format.ts";
import { withInstalled } from "../schema/upgrade.ts";

export interface Ownership {
  keyspace: string;
  shard: number;
  /** Null in the `rows` layout. */
  schema: string | null;
  owned: boolean;
  owner: string;
  epoch: number;
}

export async function readOwnership(client: Queryable): Promise<Ownership[]> {
  if (!(await isInstalled(client))) return [];
  return rows(
    client,
    `select keyspace, shard, schema_name as schema, owned, owner, epoch
     from reshard.ownership order by keyspace, shard`,
  );
}

/** The rows of the keyspace's shards that the node owns. */
export async function readOwned(client: Queryable, keyspace: string): Promise<Ownership[]> {
  return (await readOwnership(client)).filter((row) => row.keyspace === keyspace && row.owned);
}

/** The shards that the node does not own at exactly the given epoch. */
export async function findUnowned(
  client: Queryable,
  keyspace: string,
  shards: MovingShard[],
): Promise<MovingShard[]> {
  const epochs = new Map((await readOwned(client, keyspace)).map((row) => [row.shard, row.epoch]));
  return shards.filter((shard) => epochs.get(shard.id) !== shard.epoch);
}

/** Records who owns the shards. A row that already says so, or knows a later epoch, stays untouched. */
export async function recordOwner(
  client: Queryable,
  keyspace: string,
  shards: MovingShard[],
  { owner, owned }: { owner: string; owned: boolean },
): Promise<void> {
  await client.query(
    `insert into reshard.ownership as o
     select $1, id, schema, $4, $3, epoch from jsonb_to_recordset($2) s(id integer, schema text, epoch integer)
     on conflict (keyspace, shard) do update
       set owned = excluded.owned, owner = excluded.owner, epoch = excluded.epoch
       where o.epoch < excluded.epoch`,
    [keyspace, JSON.stringify(shards), owner, owned],
  );
}

/** How many shards a `schemas` keyspace has, if it has gained any since it was registered. */
export async function readShardCount(client: Queryable, keyspace: string): Promise<number | undefined> {
  const sql = "select shards from reshard.counts where keyspace = $1";
  return (await rows<{ shards: number }>(client, sql, [keyspace]))[0]?.shards;
}

export async function recordShardCount(client: Queryable, keyspace: string, shards: number): Promise<void> {
  await client.query(
    `insert into reshard.counts as c values ($1, $2)
     on conflict (keyspace) do update set shards = greatest(c.shards, excluded.shards)`,
    [keyspace, shards],
  );
}

/** The first shard whose schema the node already knows as another shard. */
export function findClash(known: Ownership[], keyspace: string, shards: SchemaShard[]) {
  const ids = new Map(shards.map((shard) => [shard.schema, shard.id]));
  return known.find(
    (row): row is Ownership & { schema: string } =>
      row.schema !== null &&
      ids.has(row.schema) &&
      (row.keyspace !== keyspace || row.shard !== ids.get(row.schema)),
  );
}

export function adoptShards(
  client: Queryable,
  keyspace: string,
  node: string,
  shards: SchemaShard[],
): Promise<void> {
  return withInstalled(client, async () => {
    const clash = findClash(await readOwnership(client), keyspace, shards);
    if (clash) {
      throw new ReshardError(
        "schema-taken",
        `Schema ${ident(clash.schema)} on node ${node} is shard ${clash.shard} of keyspace ${clash.keyspace}.`,
      );
    }
    const wanted = shards.map((shard) => shard.schema);
    const [sharing] = await rows<{ keyspace: string; schema: string }>(
      client,
      "select keyspace, schema from reshard.members, unnest(schemas) schema where keyspace <> $1 and schema = any($2)",
      [keyspace, wanted],
    );
    if (sharing) {
      throw new ReshardError(
        "schema-taken",
        `Schema ${ident(sharing.schema)} on node ${node} holds tables of keyspace ${sharing.keyspace}.`,
        "A schema can be in only one keyspace. Choose other schemas, or remove that keyspace first.",
      );
    }
    const present = new Set((await findSchemas(client, wanted)).map((schema) => schema.name));
    const missing = wanted.filter((name) => !present.has(name));
    await client.query(missing.map((name) => `create schema ${ident(name)};`).join(""));
    await recordOwner(client, keyspace, shards, { owner: node, owned: true });
  });
}

/** Locks the shards' rows, so that none changes hands until this transaction ends, and says whether any is owned. */
export async function lockOwnership(
  client: Queryable,
  keyspace: string,
  shards: number[],
  mode: "share" | "update",
) {
  const sql = `select owned from reshard.ownership where keyspace = $1 and shard = any($2) for ${mode}`;
  return (await rows<{ owned: boolean }>(client, sql, [keyspace, shards])).some(({ owned }) => owned);
}

/** Deletes the keyspace's rows from shard number `first` on. */
export async function forgetShards(client: Queryable, keyspace: string, first: number): Promise<void> {
  await client.query("delete from reshard.ownership where keyspace = $1 and shard >= $2", [keyspace, first]);
}

/** For a new routing rule, under which the shards have other numbers. `node` is this node's name. */
export async function replaceOwnership(
  client: Queryable,
  keyspace: string,
  node: string,
  shards: ShardMap["shards"],
) {
  await forgetShards(client, keyspace, 0);
  await client.query(
    `insert into reshard.ownership (keyspace, shard, owned, owner, epoch)
     select $1, id, node = $2, node, epoch from jsonb_to_recordset($3) s(id integer, node text, epoch integer)`,
    [keyspace, node, JSON.stringify(shards)],
  );
}

/** Forgets the shards that have these schemas, unless the node owns them. */
export const forgetUnownedSql = (keyspace: string, schemas: string[]): string =>
  `delete from reshard.ownership where keyspace = ${literal(keyspace)} and not owned
    and schema_name = any(array[${schemas.map(literal)}]::text[]);
    delete from reshard.counts where keyspace not in (select keyspace from reshard.ownership)`;

export const forgetKeyspaceSql = (keyspace: string): string =>
  ["members", "ownership", "counts"]
    .map((table) => `delete from reshard.${table} where keyspace = ${literal(keyspace)};`)
    .join("");

/** Makes a node refuse writes to a shard that another owns at a later epoch. Its data stays. */
export async function fenceLostShard(
  client: Queryable,
  stale: Ownership,
  owner: string,
  epoch: number,
): Promise<void> {
  const { keyspace, shard, schema } = stale;
  // Outside a move, a shard's schema has no triggers. They come before the row changes, so that a run
  // that is cut short leaves the claim, and is repeated.
  const tables = await rows<{ oid: number; name: string }>(
    client,
    `select oid, oid::regclass::text as name from (${RELATIONS}) c where relkind in ('r', 'p')`,
    [schema === null ? [] : [schema]],
  );
  for (const table of tables) {
    await lockBriefly(
      client,
      table,
      `create or replace trigger reshard_deposed before insert or update or delete or truncate on ${table.name}
         for each statement execute function reshard.fence(${[keyspace, shard, 0].map(literal)});
       alter table only ${table.name} enable always trigger reshard_deposed`,
    );
  }
  await transaction(client, async () => {
    await recordOwner(client, keyspace, [{ id: shard, epoch }], { owner, owned: false });
    await client.query("update reshard.members set has_strays = true where keyspace = $1", [keyspace]);
    // The data may hold writes that the owner lacks, so no move's cleanup may take it for a copy and drop it.
    await client.query(
      `with forgotten as (delete from reshard.copies where keyspace = $1 and shard = $2 returning move)
       delete from reshard.streams where move in (select move from forgotten)`,
      [keyspace, shard],
    );
  });
}

/** Whether the node knows of any shard or any move. */
export async function hasRecords(client: Queryable): Promise<boolean> {
  return exists(client, "select from reshard.ownership union all select from reshard.attempts limit 1");
}

/** A condition on pg_locks that finds the transactions which have entered a shard. */
export const HAS_ENTERED = "locktype = 'relation' and relation = 'reshard.ownership'::regclass";

/** Whether the node owns a shard of the keyspace, is in a move of one, or gets its reference tables. */
export async function takesPart(client: Queryable, keyspace: string): Promise<boolean> {
  const sql = `select from reshard.streams where feeds = $1 union all select from reshard.copies where keyspace = $1
    union all select from reshard.ownership where keyspace = $1 and owned limit 1`;
  return exists(client, sql, [keyspace]);
}

/** The snapshots that cannot see the shards' ownership rows. */
export function findOlderSnapshots(client: Queryable, keyspace: string, shards: number[]): Promise<Holder[]> {
  return rows(
    client,
    `select pid || ' ' || backend_xmin as id, pid from pg_stat_activity
     where datname = current_database() and usesysid is not null and pid <> pg_backend_pid()
       and age(backend_xmin) >= (select min(age(xmin)) from reshard.ownership where keyspace = $1 and shard = any($2))`,
    [keyspace, shards],
  );
}

import { ReshardError, refuse } from "@reshard/shardmap";
import { dropSchema, findSchemas } from "../catalog/schemas.ts";
import type { MovingShard, SchemaShard } from "../names.ts";
import { readMemberships, removeFence } from "../rows/membership.ts";
import { ident, one, type Queryable, rows } from "../sql.ts";
import { isInstalled, withInstalled } from "./install.ts";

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

/** The shards that the node does not own at exactly the given epoch. */
export async function findUnowned(
  client: Queryable,
  keyspace: string,
  shards: MovingShard[],
): Promise<MovingShard[]> {
  const owned = (await readOwnership(client)).filter((row) => row.keyspace === keyspace && row.owned);
  const epochs = new Map(owned.map((row) => [row.shard, row.epoch]));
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
        "A schema can be only one shard. Choose other schemas, or remove that keyspace first.",
      );
    }
    const wanted = shards.map((shard) => shard.schema);
    const present = new Set((await findSchemas(client, wanted)).map((schema) => schema.name));
    const missing = wanted.filter((name) => !present.has(name));
    await client.query(missing.map((name) => `create schema ${ident(name)};`).join(""));
    await recordOwner(client, keyspace, shards, { owner: node, owned: true });
  });
}

/** The application's views, policies and the like that call reshard's functions. */
const DEPENDENTS = `
  select distinct pg_describe_object(classid, objid, 0) as object from pg_depend
  where refclassid = 'pg_proc'::regclass and deptype = 'n'
    and refobjid in (select oid from pg_proc where pronamespace = 'reshard'::regnamespace and proname in ('owns', 'enter'))
    and (pg_identify_object(classid, objid, 0)).schema is distinct from 'reshard'`;

/** `reshard.owns` fails for a keyspace that the node does not have, and a policy that is dropped with it hides nothing. */
export async function confirmUnneeded(client: Queryable, keyspace: string): Promise<void> {
  const members = await readMemberships(client);
  if (members.length === 0 || members.some((member) => member.keyspace.name !== keyspace)) return;
  const found = await rows<{ object: string }>(client, DEPENDENTS);
  const hint = "Change or drop it, and send the request again.";
  refuse(
    found.map(({ object }) => ({
      code: "outside-dependent",
      object,
      message: `${object} calls reshard's functions.`,
      hint,
    })),
  );
}

export async function forgetKeyspace(client: Queryable, keyspace: string): Promise<void> {
  if (!(await isInstalled(client))) return;
  await confirmUnneeded(client, keyspace);
  await removeFence(client, keyspace);
  const known = (await readOwnership(client)).filter((row) => row.keyspace === keyspace);
  const schemas = await findSchemas(
    client,
    known.flatMap((row) => row.schema ?? []),
  );
  for (const schema of schemas) if (schema.tombstone) await dropSchema(client, schema.name);
  await withInstalled(client, async () => {
    for (const table of ["members", "ownership", "counts"])
      await client.query(`delete from reshard.${table} where keyspace = $1`, [keyspace]);
    const { used } = await one<{ used: boolean }>(
      client,
      `select exists (select from reshard.ownership) or exists (select from reshard.attempts)
              or exists (${DEPENDENTS}) as used`,
    );
    if (!used) await client.query("drop schema reshard cascade");
  });
}

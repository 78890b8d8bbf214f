import {
  applyMigrations,
  canaryFirst,
  inStages,
  lockOwnership,
  onNode,
  type Place,
  readOwnership,
  shareGates,
} from "@reshard/node";
import {
  findSchemas,
  ident,
  type NodeAddress,
  type Queryable,
  RELATIONS,
  readRecords,
  rows,
} from "@reshard/postgres";
import {
  type Finding,
  ReshardError,
  refuse,
  type SchemasLayout,
  type ShardMap,
  validateLayout,
} from "@reshard/shardmap";
import { schemaInUse } from "../keyspace-records.ts";
import type { Creation, Fleet, MigratedPlace, Migrations } from "../layout.ts";
import { type SchemasKeyspace, schemaNames, schemaShards } from "./shards.ts";

/** Each shard's schema is migrated on its owner. A move brings the changes to its copy. */
export function schemasMigrations(keyspace: SchemasKeyspace): Migrations {
  return {
    placeNoun: "a schema of the keyspace",
    findPlaces: (map, fleet) => findPlaces(keyspace.layout, map, fleet),
    async apply(places, _, run) {
      const shards = new Map(schemaNames(keyspace).map((name, shard) => [name, shard]));
      const lacking = places.filter(({ lacks }) => lacks.length > 0);
      await inStages(canaryFirst(lacking, run.canary), run.concurrency, ({ name, node, lacks }) =>
        applyMigrations(schemaPlace(keyspace.name, name, node, shards.get(name)), lacks, run),
      );
    },
    planCreation: (creation) => planCreation(keyspace, creation),
  };
}

const notOwner = (node: string, schema: string) =>
  new ReshardError(
    "ownership-mismatch",
    `Node ${node} does not own schema ${schema}, though the map says so.`,
    "Try again, as a cutover may have been under way. If this lasts, run reshard doctor.",
  );

async function findPlaces(layout: SchemasLayout, map: ShardMap, fleet: Fleet): Promise<MigratedPlace[]> {
  const reads = [...Map.groupBy(map.shards, ({ node }) => node)].map(async ([owner, placed]) => {
    const node = await fleet.nodes.address(owner);
    const shards = schemaShards(layout, placed);
    return onNode(node, async (client) => {
      const records = await readRecords(
        client,
        shards.map(({ schema }) => schema),
      );
      const owned = new Set((await readOwnership(client)).flatMap((row) => (row.owned && row.schema) || []));
      return shards.map(({ id, schema }) => {
        if (!owned.has(schema)) throw notOwner(owner, schema);
        return {
          id,
          name: schema,
          node,
          schemas: [schema],
          record: records.get(schema) ?? [],
          holdsCopies: false,
        };
      });
    });
  });
  return (await Promise.all(reads)).flat().sort((a, b) => a.id - b.id);
}

async function planCreation(keyspace: SchemasKeyspace, { nodes, owners, isOwnRecord }: Creation) {
  refuse(validateLayout(keyspace.layout, keyspace.routing));
  const names = schemaNames(keyspace);
  const findings: Finding[] = [];
  const reads = nodes.map((node) =>
    onNode(node, async (client) => {
      const own = new Set(names.filter((_, shard) => owners[shard] === node.name));
      const records = await readRecords(client, names);
      const taken = new Set(
        (await readOwnership(client)).flatMap((row) => (row.keyspace === keyspace.name ? [] : row.schema)),
      );
      for (const { name, holdsObjects } of await findSchemas(client, names)) {
        const isBegun = own.has(name) && isOwnRecord(records.get(name));
        if (taken.has(name) || (holdsObjects && !isBegun)) findings.push(schemaInUse(name, node.name));
      }
      return [...own].map((name) => ({
        ...schemaPlace(keyspace.name, name, node),
        record: records.get(name) ?? [],
      }));
    }),
  );
  const places = (await Promise.all(reads)).flat();
  refuse(findings);
  return places;
}

/** Without `shard`, the schema belongs to a keyspace that is being created, and has no owner yet. */
function schemaPlace(keyspace: string, name: string, node: NodeAddress, shard?: number): Place {
  return {
    keyspace,
    name,
    node,
    schemas: async () => [name],
    async enter(client, role) {
      if (shard === undefined) await client.query(`create schema if not exists ${ident(name)}`);
      else {
        // Should the run's hold lapse, these two locks still keep a cutover off until the transaction ends.
        await shareGates(client, keyspace, shard);
        if (!(await lockOwnership(client, keyspace, [shard], "share"))) throw notOwner(node.name, name);
      }
      await giveToRole(client, name, role);
    },
    async watch(client, _, run) {
      const inPublic = await rows<{ oid: number }>(client, `select oid from (${RELATIONS}) c`, [
        name === "public" ? [] : ["public"],
      ]);
      await run();
      await confirmInside(
        client,
        name,
        inPublic.map(({ oid }) => oid),
      );
    },
  };
}

/** Makes the migrations' role the owner of a schema that reshard created and that is still empty. */
async function giveToRole(client: Queryable, schema: string, role: string): Promise<void> {
  const unused = await rows(
    client,
    `select from pg_namespace n where nspname = $1 and pg_get_userbyid(nspowner) = session_user and session_user <> $2
       and not exists (select from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = n.oid)`,
    [schema, role],
  );
  if (unused.length > 0) await client.query(`alter schema ${ident(schema)} owner to ${ident(role)}`);
}

/**
 * Refuses if the transaction holds an exclusive lock outside the schema: such a file would change the same table once
 * for every shard. A dropped table has left the catalog, so `inPublic` lists the relations that `public` had before.
 */
async function confirmInside(client: Queryable, schema: string, inPublic: number[]): Promise<void> {
  const [outside] = await rows<{ name: string | null }>(
    client,
    `select nspname || '.' || relname as name
     from pg_locks l left join pg_class c on c.oid = relation left join pg_namespace n on n.oid = relnamespace
     where pid = pg_backend_pid() and locktype = 'relation' and mode = 'AccessExclusiveLock'
       and case when c.oid is null then relation = any($2::oid[]) else nspname <> $1 and nspname !~ '^pg_' end
       and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = relation and deptype = 'e')
       and relkind is distinct from 'i'
     limit 1`,
    [schema, inPublic],
  );
  if (!outside) return;
  throw new ReshardError(
    "migration-leaves-shard",
    `it changes ${outside.name ?? "a table in public"}, which is outside the shard.`,
    "Write names without a schema, and leave search_path alone. From a pg_dump, remove both.",
  );
}

import { addressOf } from "@reshard/contract";
import { ReshardError, type RuleChange, type ShardMap, shardCount } from "@reshard/shardmap";
import { type AnyColumn, and, desc, eq, gte, isNotNull, lt, lte, sql } from "drizzle-orm";
import { batches, found, only, type Sql } from "../database.ts";
import { keyspaces, mapVersions, nodes, placements } from "../schema/fleet.ts";

export type Keyspace = typeof keyspaces.$inferSelect;
export type Placement = ShardMap["shards"][number];

export async function getKeyspace(db: Sql, name: string): Promise<Keyspace> {
  const rows = await db.select().from(keyspaces).where(eq(keyspaces.name, name));
  return found(rows, "unknown-keyspace", `There is no keyspace named ${name}`);
}

/** Refuses a keyspace whose shards' numbers are about to mean other keys, or whose home is changing. */
export function steady(keyspace: Keyspace): Keyspace {
  const { name, changing, heir } = keyspace;
  if (!changing && !heir) return keyspace;
  throw new ReshardError(
    "routing-changing",
    changing
      ? `The routing of ${name} is being changed (${changing.change.kind})`
      : `The home of ${name} is passing to ${heir}`,
  );
}

/** The latest version, up to the given one, that set the column. */
function lastSetting(name: string, version: number, column: AnyColumn) {
  return and(eq(mapVersions.keyspace, name), lte(mapVersions.version, version), isNotNull(column));
}

export function placementsAt(db: Sql, keyspace: Pick<Keyspace, "name" | "version">, shard?: number) {
  const count = db
    .select({ count: mapVersions.shardCount })
    .from(mapVersions)
    .where(lastSetting(keyspace.name, keyspace.version, mapVersions.shardCount))
    .orderBy(desc(mapVersions.version))
    .limit(1);
  return db
    .selectDistinctOn([placements.shard], {
      id: placements.shard,
      node: placements.node,
      epoch: placements.epoch,
    })
    .from(placements)
    .where(
      and(
        eq(placements.keyspace, keyspace.name),
        lte(placements.version, keyspace.version),
        lt(placements.shard, count),
        shard === undefined ? undefined : eq(placements.shard, shard),
      ),
    )
    .orderBy(placements.shard, desc(placements.version));
}

/** A version never changes once it is committed, so these reads need no common snapshot. */
export async function readMap(db: Sql, name: string, wanted?: number): Promise<ShardMap> {
  const keyspace = await getKeyspace(db, name);
  const { layout, version: latest } = keyspace;
  const version = wanted ?? latest;
  if (version > latest) {
    throw new ReshardError(
      "unknown-version",
      `Keyspace ${name} has no map version ${version}`,
      `Its versions are 1 to ${latest}.`,
    );
  }
  const shards = await placementsAt(db, { name, version });
  const lastSet = async (column: AnyColumn) =>
    only(
      await db
        .select()
        .from(mapVersions)
        .where(lastSetting(name, version, column))
        .orderBy(desc(mapVersions.version))
        .limit(1),
    );
  const { routing, generation } = version === latest ? keyspace : await lastSet(mapVersions.routing);
  return {
    keyspace: name,
    version,
    ...(generation && generation > 1 ? { generation } : {}),
    layout: version === latest ? layout : ((await lastSet(mapVersions.layout)).layout ?? layout),
    routing: routing ?? keyspace.routing,
    shards,
    nodes: (await lastSet(mapVersions.nodes)).nodes ?? [],
  };
}

/** Newest first, each version with the shards that it changed. */
export async function readHistory(
  db: Sql,
  name: string,
  page: { limit: number; offset?: number; before?: number | undefined },
) {
  const before = page.before ?? (await getKeyspace(db, name)).version + 1;
  const versions = await db
    .select({
      version: mapVersions.version,
      at: mapVersions.at,
      reason: mapVersions.reason,
      move: mapVersions.move,
    })
    .from(mapVersions)
    .where(and(eq(mapVersions.keyspace, name), lt(mapVersions.version, before)))
    .orderBy(desc(mapVersions.version))
    .limit(page.limit)
    .offset(page.offset ?? 0);
  const [newest, oldest] = [versions[0]?.version ?? 0, versions.at(-1)?.version ?? before];
  const changes = await db
    .select()
    .from(placements)
    .where(
      and(eq(placements.keyspace, name), gte(placements.version, oldest), lte(placements.version, newest)),
    )
    .orderBy(placements.shard);
  const byVersion = Map.groupBy(changes, (change) => change.version);
  return versions.map((entry) => ({
    ...entry,
    shards: (byVersion.get(entry.version) ?? []).map(({ shard, node, epoch }) => ({
      id: shard,
      node,
      epoch,
    })),
  }));
}

export async function fleetAddresses(db: Sql): Promise<ShardMap["nodes"]> {
  const rows = await db.select().from(nodes).orderBy(nodes.name);
  return rows.map((node) => ({ name: node.name, address: node.clientUrl ?? addressOf(node.url) }));
}

export interface MapChange {
  reason: string;
  move?: string;
  shards?: Placement[];
  nodes?: ShardMap["nodes"];
  layout?: ShardMap["layout"];
  rule?: Pick<Keyspace, "routing" | "generation"> & { change?: RuleChange; changeId?: string };
}

/** Makes the next version, inside the caller's transaction. It never lowers a shard's epoch. */
export async function publishMap(
  tx: Sql,
  name: string,
  { shards = [], rule, ...change }: MapChange,
): Promise<void> {
  const { version } = only(
    await tx
      .update(keyspaces)
      .set({
        version: sql`${keyspaces.version} + 1`,
        layout: change.layout,
        routing: rule?.routing,
        generation: rule?.generation,
      })
      .where(eq(keyspaces.name, name))
      .returning({ version: keyspaces.version }),
  );
  const epochs = new Map((await placementsAt(tx, { name, version })).map((shard) => [shard.id, shard.epoch]));
  const rows = shards
    .filter((shard) => shard.epoch > (epochs.get(shard.id) ?? -1))
    .map(({ id, node, epoch }) => ({ keyspace: name, version, shard: id, node, epoch }));
  await tx
    .insert(mapVersions)
    .values({ keyspace: name, version, ...change, ...rule, shardCount: rule && shardCount(rule.routing) });
  for (const batch of batches(rows)) await tx.insert(placements).values(batch);
}

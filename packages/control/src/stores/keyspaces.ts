import { isDeepStrictEqual } from "node:util";
import type { PendingChange } from "@reshard/contract";
import { keyTypesOf, type Layout, type RuleChange, type ShardMap, shardOf } from "@reshard/shardmap";
import { and, eq, isNotNull, or, type SQL, sql } from "drizzle-orm";
import { only, Store } from "../database.ts";
import { keyspaces, mapVersions } from "../schema/fleet.ts";
import {
  fleetAddresses,
  getKeyspace,
  type Keyspace,
  type Placement,
  placementsAt,
  publishMap,
  readHistory,
  readMap,
  steady,
} from "./maps.ts";

export type NewKeyspace = Pick<
  typeof keyspaces.$inferInsert,
  "name" | "layout" | "routing" | "generation" | "description"
>;

export const ruleOf = ({ routing, generation = 1 }: Pick<NewKeyspace, "routing" | "generation">) => ({
  routing,
  generation,
});

export class Keyspaces extends Store {
  readonly changes = new RuleChanges(this.db);

  get(name: string): Promise<Keyspace> {
    return getKeyspace(this.db.sql, name);
  }

  async refuseChanging(name: string): Promise<void> {
    steady(await this.get(name));
  }

  /** The names of those whose change of rule or of home has begun and not ended. */
  async unsteady(): Promise<string[]> {
    const rows = await this.db.sql
      .select({ name: keyspaces.name })
      .from(keyspaces)
      .where(or(isNotNull(keyspaces.changing), isNotNull(keyspaces.heir)));
    return rows.map(({ name }) => name);
  }

  list(): Promise<Keyspace[]> {
    return this.db.sql.select().from(keyspaces).orderBy(keyspaces.name);
  }

  create(keyspace: NewKeyspace, shards: Placement[]): Promise<Keyspace> {
    return this.db.transaction(async (tx) => {
      await tx.insert(keyspaces).values({ ...keyspace, version: 0 });
      await publishMap(tx, keyspace.name, {
        reason: "keyspace registered",
        shards,
        layout: keyspace.layout,
        rule: ruleOf(keyspace),
        nodes: await fleetAddresses(tx),
      });
      return getKeyspace(tx, keyspace.name);
    });
  }

  /** An unchanged layout makes no version, as that would void the plans under review. */
  setLayout(name: string, layout: Layout): Promise<void> {
    return this.db.transaction(async (tx) => {
      const asStored = JSON.parse(JSON.stringify(layout));
      if (isDeepStrictEqual((await getKeyspace(tx, name)).layout, asStored)) return;
      await publishMap(tx, name, { reason: "layout changed", layout });
    });
  }

  async describe(name: string, description: string | null): Promise<Keyspace> {
    await this.db.sql.update(keyspaces).set({ description }).where(eq(keyspaces.name, name));
    return this.get(name);
  }

  async remove(name: string): Promise<void> {
    await this.db.sql.delete(keyspaces).where(eq(keyspaces.name, name));
  }

  map(name: string, version?: number): Promise<ShardMap> {
    return readMap(this.db.sql, name, version);
  }

  async maps(): Promise<ShardMap[]> {
    return Promise.all((await this.list()).map(({ name }) => this.map(name)));
  }

  /** The current map, once it is later than `version` or `signal` aborts. */
  async mapAfter(name: string, version: number, signal: AbortSignal): Promise<ShardMap> {
    // The timeout bounds the wait while the listening connection is half open.
    using watch = this.db.changes.watch(["keyspaces"], name);
    while (!signal.aborted && (await this.get(name)).version <= version) await watch.next(signal, 5000);
    return this.map(name);
  }

  async history(name: string, page: Parameters<typeof readHistory>[2]) {
    await this.get(name);
    return readHistory(this.db.sql, name, page);
  }

  async route(name: string, key: string): Promise<{ shard: number; node: string; version: number }> {
    const keyspace = await this.get(name);
    const shard = shardOf(keyspace.routing, key, keyTypesOf(keyspace.layout));
    const { node } = only(await placementsAt(this.db.sql, keyspace, shard));
    return { shard, node, version: keyspace.version };
  }
}

/** Says that a keyspace's home may be changing hands. The nodes say whether it has. Write it with the keyspace's lock. */
export class Homes extends Store {
  async begin(name: string, heir: string): Promise<void> {
    await this.db.sql.update(keyspaces).set({ heir }).where(eq(keyspaces.name, name));
  }

  async end(name: string, heir: string): Promise<void> {
    await this.db.sql
      .update(keyspaces)
      .set({ heir: null })
      .where(and(eq(keyspaces.name, name), eq(keyspaces.heir, heir)));
  }
}

const pending = (name: string, id: string) =>
  and(eq(keyspaces.name, name), sql`${keyspaces.changing} ->> 'id' = ${id}`);

/** The record of changes to routing rules. Write it with the keyspace's lock. */
export class RuleChanges extends Store {
  async begin(name: string, changing: PendingChange): Promise<void> {
    await this.db.sql.update(keyspaces).set({ changing }).where(eq(keyspaces.name, name));
  }

  /** Publishes the map that a change has made of `from`, unless the rule is no longer that map's. */
  publish(from: ShardMap, next: ShardMap, changeId: string, change: RuleChange): Promise<void> {
    const { keyspace: name, layout, routing, generation = 1, shards } = next;
    return this.db.transaction(async (tx) => {
      const current = await tx
        .select({ name: keyspaces.name })
        .from(keyspaces)
        .where(and(eq(keyspaces.name, name), eq(keyspaces.generation, from.generation ?? 1)))
        .for("no key update");
      if (current.length === 0) return;
      const rule = { routing, generation, change, changeId };
      await publishMap(tx, name, { reason: `routing changed: ${change.kind}`, shards, layout, rule });
    });
  }

  /** Ends a change, and in the same step begins the `next`. */
  async end(name: string, id: string, next: PendingChange | null): Promise<void> {
    await this.db.sql.update(keyspaces).set({ changing: next }).where(pending(name, id));
  }

  /** Whether this very change was published under the generation. */
  made(name: string, change: RuleChange, generation: number): Promise<boolean> {
    const same = sql`${mapVersions.change}::jsonb = ${JSON.stringify(change)}::jsonb`;
    return this.#find(name, and(eq(mapVersions.generation, generation), same)).then(Boolean);
  }

  /** The change that was published under an id. */
  withId(name: string, id: string): Promise<RuleChange | undefined> {
    return this.#find(name, eq(mapVersions.changeId, id));
  }

  async #find(name: string, condition: SQL | undefined): Promise<RuleChange | undefined> {
    const [row] = await this.db.sql
      .select({ change: mapVersions.change })
      .from(mapVersions)
      .where(and(eq(mapVersions.keyspace, name), condition))
      .limit(1);
    return row?.change ?? undefined;
  }
}

import { isDeepStrictEqual } from "node:util";
import { keyTypesOf, type Layout, type ShardMap, shardOf } from "@reshard/shardmap";
import { eq, isNotNull, or } from "drizzle-orm";
import { type Database, only } from "./database.ts";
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
import { RuleChanges } from "./rule-changes.ts";
import { keyspaces } from "./schema/keyspaces.ts";

export type NewKeyspace = Pick<
  typeof keyspaces.$inferInsert,
  "name" | "layout" | "routing" | "generation" | "description"
>;

export const ruleOf = ({ routing, generation = 1 }: Pick<NewKeyspace, "routing" | "generation">) => ({
  routing,
  generation,
});

export class Keyspaces {
  readonly changes: RuleChanges;
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
    this.changes = new RuleChanges(db);
  }

  get(name: string): Promise<Keyspace> {
    return getKeyspace(this.#db.sql, name);
  }

  async refuseChanging(name: string): Promise<void> {
    steady(await this.get(name));
  }

  /** The names of those whose change of rule or of home has begun and not ended. */
  async unsteady(): Promise<string[]> {
    const found = await this.#db.sql
      .select({ name: keyspaces.name })
      .from(keyspaces)
      .where(or(isNotNull(keyspaces.changing), isNotNull(keyspaces.heir)));
    return found.map(({ name }) => name);
  }

  list(): Promise<Keyspace[]> {
    return this.#db.sql.select().from(keyspaces).orderBy(keyspaces.name);
  }

  create(keyspace: NewKeyspace, shards: Placement[]): Promise<Keyspace> {
    return this.#db.transaction(async (tx) => {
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
    return this.#db.transaction(async (tx) => {
      const asStored = JSON.parse(JSON.stringify(layout));
      if (isDeepStrictEqual((await getKeyspace(tx, name)).layout, asStored)) return;
      await publishMap(tx, name, { reason: "layout changed", layout });
    });
  }

  async describe(name: string, description: string | null): Promise<Keyspace> {
    await this.#db.sql.update(keyspaces).set({ description }).where(eq(keyspaces.name, name));
    return this.get(name);
  }

  async remove(name: string): Promise<void> {
    await this.#db.sql.delete(keyspaces).where(eq(keyspaces.name, name));
  }

  map(name: string, version?: number): Promise<ShardMap> {
    return readMap(this.#db.sql, name, version);
  }

  async maps(): Promise<ShardMap[]> {
    return Promise.all((await this.list()).map(({ name }) => this.map(name)));
  }

  /** The current map, once it is later than `version` or `signal` aborts. */
  async mapAfter(name: string, version: number, signal: AbortSignal): Promise<ShardMap> {
    using watch = this.#db.changes.watch(["keyspaces"], name);
    while (!signal.aborted && (await this.get(name)).version <= version) await watch.next(signal);
    return this.map(name);
  }

  async history(name: string, page: Parameters<typeof readHistory>[2]) {
    await this.get(name);
    return readHistory(this.#db.sql, name, page);
  }

  async route(name: string, key: string): Promise<{ shard: number; node: string; version: number }> {
    const keyspace = await this.get(name);
    const shard = shardOf(keyspace.routing, key, keyTypesOf(keyspace.layout));
    const { node } = only(await placementsAt(this.#db.sql, keyspace, shard));
    return { shard, node, version: keyspace.version };
  }
}

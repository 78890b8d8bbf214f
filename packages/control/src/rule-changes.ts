import type { PendingChange } from "@reshard/contract";
import type { RuleChange, ShardMap } from "@reshard/shardmap";
import { and, eq, type SQL, sql } from "drizzle-orm";
import type { Database } from "./database.ts";
import { publishMap } from "./maps.ts";
import { keyspaces, mapVersions } from "./schema/keyspaces.ts";

const pending = (name: string, id: string) =>
  and(eq(keyspaces.name, name), sql`${keyspaces.changing} ->> 'id' = ${id}`);

/** The record of changes to routing rules. Write it with the keyspace's lock. */
export class RuleChanges {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async begin(name: string, changing: PendingChange): Promise<void> {
    await this.#db.sql.update(keyspaces).set({ changing }).where(eq(keyspaces.name, name));
  }

  /** Publishes the map that a change has made of `from`, unless the rule is no longer that map's. */
  publish(from: ShardMap, next: ShardMap, changeId: string, change: RuleChange): Promise<void> {
    const { keyspace: name, layout, routing, generation = 1, shards } = next;
    return this.#db.transaction(async (tx) => {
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
    await this.#db.sql.update(keyspaces).set({ changing: next }).where(pending(name, id));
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
    const [found] = await this.#db.sql
      .select({ change: mapVersions.change })
      .from(mapVersions)
      .where(and(eq(mapVersions.keyspace, name), condition))
      .limit(1);
    return found?.change ?? undefined;
  }
}

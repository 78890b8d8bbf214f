import { eq } from "drizzle-orm";
import type { Database } from "../database.ts";
import { creations } from "../schema/migrations.ts";

/** On the nodes, a keyspace that was half made looks like one that was used and then removed. This tells them apart. */
export class Creations {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async begin(keyspace: string): Promise<void> {
    await this.#db.sql.insert(creations).values({ keyspace }).onConflictDoNothing();
  }

  async isBegun(keyspace: string): Promise<boolean> {
    return (await this.#db.sql.$count(creations, eq(creations.keyspace, keyspace))) > 0;
  }

  async end(keyspace: string): Promise<void> {
    await this.#db.sql.delete(creations).where(eq(creations.keyspace, keyspace));
  }
}

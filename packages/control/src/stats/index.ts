import type { Database } from "../database.ts";

export class Stats {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

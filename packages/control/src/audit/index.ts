import type { Database } from "../database.ts";

export class Audit {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

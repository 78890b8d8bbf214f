import type { Database } from "../database.ts";

export class Plans {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

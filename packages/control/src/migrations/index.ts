import type { Database } from "../database.ts";

export class Migrations {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

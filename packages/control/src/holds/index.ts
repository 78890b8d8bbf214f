import type { Database } from "../database.ts";

export class Holds {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

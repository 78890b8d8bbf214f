import type { Database } from "../database.ts";

export class Balancers {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

import type { Database } from "../database.ts";

export class Sidecars {
  readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

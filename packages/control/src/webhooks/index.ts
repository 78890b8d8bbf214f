import type { Database } from "../database.ts";
import type { Secrets } from "../secrets.ts";

export class Webhooks {
  readonly db: Database;

  constructor(db: Database, _secrets: Secrets) {
    this.db = db;
  }
}

import {
  backendPid,
  compareFingerprint,
  confirmFingerprintSql,
  type Fingerprinted,
  OTHERS_LOCKS,
} from "@reshard/postgres";
import { schemaChanged } from "@reshard/replication";
import type pg from "pg";
import { NotNow, type Participant } from "../subject.ts";
import type { CatalogHold } from "./catalog-hold.ts";

interface Definition {
  subject: Fingerprinted;
  /** Of the source's catalog, when the target's tables were made or checked. */
  fingerprint: string;
  /** A condition on pg_locks that finds DDL under way. */
  creators: string;
}

/** Checks, inside the main transaction, that the source's definition is still the one that the target has. */
export class DdlCheck implements Participant {
  readonly #main: pg.Client;
  readonly #definition: Definition;
  readonly #hold: CatalogHold | undefined;
  readonly #locksSql: string;

  /** The locks and the catalog changes of `hold` are no sign of DDL. */
  constructor(main: pg.Client, definition: Definition, hold: CatalogHold | undefined) {
    this.#main = main;
    this.#definition = definition;
    this.#hold = hold;
    this.#locksSql = `select from ${OTHERS_LOCKS} and pid is distinct from ${backendPid(hold?.session ?? main)} and ${definition.creators}`;
  }

  /** DDL that is found this early costs the writers nothing. */
  afterBegin(): Promise<void> {
    return this.#check();
  }

  whileBlocked(): Promise<void> {
    return this.#check();
  }

  /** The same check for the message that commits, as the process or that message may be held up after the last one. */
  recheckSql(): string {
    const { subject, fingerprint } = this.#definition;
    return confirmFingerprintSql(subject, fingerprint, this.#locksSql, this.#hold?.xid);
  }

  /**
   * DDL that is under way gives the try up, and DDL that has committed restarts the attempt.
   * The locks are read first, so DDL that commits in between shows in the fingerprint.
   */
  async #check(): Promise<void> {
    const { subject, fingerprint } = this.#definition;
    const except = this.#hold?.xid;
    if ((await this.#main.query(this.#locksSql)).rowCount) throw new NotNow();
    const found = await compareFingerprint(this.#main, subject, fingerprint, except);
    if (found === "changed") throw schemaChanged();
    if (found === "changing") throw new NotNow();
  }
}

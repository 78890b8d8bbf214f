import { backendPid, compareFingerprint, confirmFingerprintSql, OTHERS_LOCKS } from "@reshard/postgres";
import { schemaChanged } from "@reshard/replication";
import type pg from "pg";
import type { Retirement } from "../../layout/layout.ts";

/** Checks, inside the cutover's transaction, that the source's definition is still the one that the target has. */
export class DdlCheck {
  readonly #session: pg.Client;
  readonly #subject: Retirement["subject"];
  readonly #fingerprint: string;
  readonly #locksSql: string;

  /** The locks of `holder`, the session of the `CatalogHold`, are no sign of DDL. */
  constructor(
    session: pg.Client,
    holder: pg.Client | undefined,
    retirement: Retirement,
    fingerprint: string,
  ) {
    this.#session = session;
    this.#subject = retirement.subject;
    this.#fingerprint = fingerprint;
    this.#locksSql = `select from ${OTHERS_LOCKS} and pid is distinct from ${backendPid(holder ?? session)} and ${retirement.creators}`;
  }

  /**
   * Whether a transaction other than `except` is running DDL. Restarts the attempt if any has committed.
   * The locks are read first, so DDL that commits in between shows in the fingerprint.
   */
  async isUnderWay(except: string | undefined): Promise<boolean> {
    if ((await this.#session.query(this.#locksSql)).rowCount) return true;
    const found = await compareFingerprint(this.#session, this.#subject, this.#fingerprint, except);
    if (found === "changed") throw schemaChanged();
    return found === "changing";
  }

  /** The same check for the message that commits, as the worker or that message may be held up after the last. */
  recheckSql(except: string | undefined): string {
    return confirmFingerprintSql(this.#subject, this.#fingerprint, this.#locksSql, except);
  }
}

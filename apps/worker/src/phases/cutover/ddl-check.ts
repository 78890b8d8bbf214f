import { compareFingerprint, confirmFingerprintSql, literal, OTHERS_LOCKS, one } from "@reshard/postgres";
import type pg from "pg";
import type { Retirement } from "../../layout/layout.ts";
import { backendOf } from "../../runtime/node-link.ts";
import { schemaChanged } from "../../shape.ts";

/** A check that is older than this, and than twice what it took, is made again by the message that commits. */
const FRESH_MS = 5;

/** Checks, inside the cutover's transaction, that the source's definition is still the one that the target has. */
export class DdlCheck {
  readonly #session: pg.Client;
  readonly #subject: Retirement["subject"];
  readonly #fingerprint: string;
  readonly #locksSql: string;
  /** An SQL timestamp. */
  #freshUntil = "'-infinity'";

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
    this.#locksSql = `select from ${OTHERS_LOCKS} and pid is distinct from ${backendOf(holder ?? session)} and ${retirement.creators}`;
  }

  /**
   * Whether a transaction other than `except` is running DDL. Restarts the attempt if any has committed.
   * The locks are read first, so DDL that commits in between shows in the fingerprint.
   */
  async isUnderWay(except: string | undefined): Promise<boolean> {
    const started = performance.now();
    const { locked, at } = await one<{ locked: boolean; at: string }>(
      this.#session,
      `select exists (${this.#locksSql}) as locked, clock_timestamp()::text as at`,
    );
    if (locked) return true;
    const found = await compareFingerprint(this.#session, this.#subject, this.#fingerprint, except);
    if (found === "changed") throw schemaChanged();
    const tookMs = performance.now() - started;
    const freshMs = Math.ceil(tookMs + Math.max(FRESH_MS, 2 * tookMs));
    this.#freshUntil = `${literal(at)}::timestamptz + ${freshMs} * interval '1 ms'`;
    return found === "changing";
  }

  /** The server's clock decides whether the last check is stale, as the worker or its message may be held up. */
  recheckSql(except: string | undefined): string {
    const check = { except, obstacles: this.#locksSql, freshUntil: this.#freshUntil };
    return confirmFingerprintSql(this.#subject, this.#fingerprint, check);
  }
}

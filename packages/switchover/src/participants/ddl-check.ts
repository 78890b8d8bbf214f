import { backendPid, compareFingerprint, confirmFingerprintSql, OTHERS_LOCKS } from "@reshard/postgres";
import { schemaChanged } from "@reshard/replication";
import type pg from "pg";
import type { Retirement } from "../shards/move.ts";
import { NotNow, type Participant } from "../subject.ts";
import type { CatalogHold } from "./catalog-hold.ts";

/**
 * Checks, inside the main transaction, that the source's definition still has the fingerprint that the target's
 * tables were made from. The locks and the catalog changes of `hold` are no sign of DDL.
 */
export function ddlCheck(
  main: pg.Client,
  { subject, creators }: Retirement,
  fingerprint: string,
  hold: CatalogHold | undefined,
): Participant & { recheckSql(): string } {
  const locksSql = `select from ${OTHERS_LOCKS} and pid is distinct from ${backendPid(hold?.session ?? main)} and ${creators}`;

  /**
   * DDL that is under way gives the try up, and DDL that has committed restarts the attempt.
   * The locks are read first, so DDL that commits in between shows in the fingerprint.
   */
  async function check(): Promise<void> {
    const except = hold?.xid;
    if ((await main.query(locksSql)).rowCount) throw new NotNow();
    const found = await compareFingerprint(main, subject, fingerprint, except);
    if (found === "changed") throw schemaChanged();
    if (found === "changing") throw new NotNow();
  }

  return {
    // DDL that is found this early costs the writers nothing.
    afterBegin: check,
    whileBlocked: check,
    // The same check for the message that commits, as the process or that message may be held up after the last one.
    recheckSql: () => confirmFingerprintSql(subject, fingerprint, locksSql, hold?.xid),
  };
}

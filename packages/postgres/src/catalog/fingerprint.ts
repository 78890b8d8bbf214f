import type { Queryable } from "../sql.ts";
import { catalogQuery } from "./query.ts";

export interface Fingerprinted {
  schemas: string[];
  publication: string;
  /** Each node has a block of its own of every sequence, so their bounds are no part of the definition. */
  blocks: boolean;
}

const QUERY = catalogQuery(new URL("fingerprint.sql", import.meta.url));

/** Without `except` it is the whole fingerprint. The two uses have a prepared statement each, for a plan of their own. */
async function sums(client: Queryable, { schemas, publication, blocks }: Fingerprinted, except?: string) {
  const whole = except === undefined;
  const values = [schemas, publication, whole, blocks, except ?? "0"];
  const name = whole ? "reshard_fingerprint" : "reshard_fingerprint_unlocked";
  const { rows } = await client.query({ name, text: QUERY, values });
  return rows[0] as { loose: string; lockable: string | null; changing: boolean };
}

/** Changes with any DDL in the schemas, but not with their names. It means something only on its own node. */
export async function readFingerprint(client: Queryable, subject: Fingerprinted): Promise<string> {
  const { loose, lockable } = await sums(client, subject);
  return `${loose}/${lockable}`;
}

/**
 * Compares only the part that can change while the tables are locked, which is quicker. `changing` means
 * that DDL is under way and has not committed, other than in the transaction `except`.
 * Call it in a transaction that has written.
 */
export async function compareUnlocked(
  client: Queryable,
  subject: Fingerprinted,
  fingerprint: string,
  except = "0",
): Promise<"same" | "changing" | "changed"> {
  const { loose, changing } = await sums(client, subject, except);
  if (!fingerprint.startsWith(`${loose}/`)) return "changed";
  return changing ? "changing" : "same";
}

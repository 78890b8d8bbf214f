import type { Queryable } from "../sql.ts";
import { catalogQuery } from "./query.ts";

const QUERY = catalogQuery(new URL("fingerprint.sql", import.meta.url));

async function sums(
  client: Queryable,
  values: unknown[],
): Promise<{ loose: string; lockable: string | null }> {
  return (await client.query({ name: "reshard_fingerprint", text: QUERY, values })).rows[0];
}

/** Changes with any DDL in the schemas, but not with their names. It means something only on its own node. */
export async function readFingerprint(
  client: Queryable,
  schemas: string[],
  publication: string,
): Promise<string> {
  const { loose, lockable } = await sums(client, [schemas, publication, true]);
  return `${loose}/${lockable}`;
}

/** Compares only the part that can change while the tables are locked, which is quicker. */
export async function stillMatches(
  client: Queryable,
  schemas: string[],
  fingerprint: string,
): Promise<boolean> {
  const { loose } = await sums(client, [schemas, "", false]);
  return fingerprint.startsWith(`${loose}/`);
}

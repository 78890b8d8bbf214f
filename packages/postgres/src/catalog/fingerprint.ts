import { literal, type Queryable } from "../sql.ts";
import { catalogQuery } from "./query.ts";

export interface Fingerprinted {
  schemas: string[];
  publication: string;
  /** Each node has a block of its own of every sequence, so their bounds are no part of the definition. */
  blocks: boolean;
}

const QUERY = catalogQuery(new URL("fingerprint.sql", import.meta.url));
const COMPARISON = "reshard_fingerprint_comparison";

async function sums(client: Queryable, { schemas, publication, blocks }: Fingerprinted, except?: string) {
  // The comparison runs in the pause, so it has a prepared statement and a plan of its own.
  const name = except === undefined ? "reshard_fingerprint" : COMPARISON;
  const { rows } = await client.query({ name, text: QUERY, values: [schemas, publication, blocks, except] });
  const [{ loose, parts, changing }] = rows as [{ loose: string; parts: string | null; changing: boolean }];
  return { fingerprint: `${loose}/${parts}`, changing };
}

/** Changes with any DDL in the schemas, but not with their names. It means something only on its own node. */
export async function readFingerprint(client: Queryable, subject: Fingerprinted): Promise<string> {
  return (await sums(client, subject)).fingerprint;
}

/**
 * `changing` means that DDL is under way and has not committed, other than in the transaction whose id is `except`.
 * Call it in a transaction that has written.
 */
export async function compareFingerprint(
  client: Queryable,
  subject: Fingerprinted,
  expected: string,
  except = "0",
): Promise<"same" | "changing" | "changed"> {
  const { fingerprint, changing } = await sums(client, subject, except);
  if (fingerprint !== expected) return "changed";
  return changing ? "changing" : "same";
}

/**
 * A statement that fails with lock_not_available unless `compareFingerprint`, which the session must have called, would
 * say "same" and the query `obstacles` finds nothing.
 */
export function confirmFingerprintSql(
  { schemas, publication, blocks }: Fingerprinted,
  expected: string,
  obstacles: string,
  except = "0",
): string {
  const compare = `execute ${COMPARISON}(array[${schemas.map(literal)}]::text[], ${literal(publication)}, ${blocks}, ${literal(except)})`;
  return `do ${literal(`declare sums record; begin
    if not exists (${obstacles}) then
      execute ${literal(compare)} into sums;
      if format('%s/%s', coalesce(sums.loose, 'null'), coalesce(sums.parts, 'null')) = ${literal(expected)} and not sums.changing then return; end if;
    end if;
    raise lock_not_available using message = 'DDL met the commit point';
  end`)}`;
}

import { literal, type Queryable, rows } from "../sql.ts";
import { catalogQuery } from "./schemas.ts";

export interface Fingerprinted {
  schemas: string[];
  publication: string;
  /** Leaves the sequences' bounds out, for a layout in which each node draws from a range of its own. */
  blocks: boolean;
}

const FINGERPRINT = catalogQuery(new URL("fingerprint.sql", import.meta.url));
const COMPARISON = "reshard_fingerprint_comparison";

async function sums(client: Queryable, { schemas, publication, blocks }: Fingerprinted, except?: string) {
  // The comparison runs in the pause, so it has a prepared statement and a plan of its own.
  const name = except === undefined ? "reshard_fingerprint" : COMPARISON;
  const { rows } = await client.query({
    name,
    text: FINGERPRINT,
    values: [schemas, publication, blocks, except],
  });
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

export interface OutlinePart {
  schema: string;
  relation: string;
  part: string;
}

const OUTLINE = catalogQuery(new URL("outline.sql", import.meta.url));

/** The parts of each relation's definition that guard its data, in a form that can be compared between two nodes. */
export function readOutline(
  client: Queryable,
  schemas: string[],
  side: "original" | "copy",
): Promise<OutlinePart[]> {
  return rows(client, OUTLINE, [schemas, side === "copy"]);
}

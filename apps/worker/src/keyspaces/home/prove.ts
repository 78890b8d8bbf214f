import { isRoot, labelOf, referenceTables, sumRows } from "@reshard/layouts";
import { rows } from "@reshard/postgres";
import { type End, type Handover, keepTrying, whilePaused } from "./pause.ts";

/** A process that freezes must not hold back vacuum for good. The limit is past the longest pause. */
const TAKE_SNAPSHOT = `begin isolation level repeatable read read only;
  set local idle_in_transaction_session_timeout = '2min'; select`;

/** Takes a snapshot on each node in one pause, compares them after it, and names the tables that differ. */
export async function findDiffering(handover: Handover): Promise<string[]> {
  const ends = [handover.home, handover.heir];
  const onBoth = (sql: string) => Promise.all(ends.map(({ client }) => client.query(sql)));
  await keepTrying(handover, async () => {
    await onBoth("rollback");
    await whilePaused(handover, async () => {
      await onBoth(TAKE_SNAPSHOT);
      return undefined;
    });
  });
  const [ours, theirs] = await Promise.all([readSums(handover.home), readSums(handover.heir)]);
  return [...ours.keys()].filter((table) => ours.get(table) !== theirs.get(table));
}

async function readSums({ client, sharding }: End): Promise<Map<string, string | null>> {
  const sums = new Map<string, string | null>();
  for (const table of referenceTables(sharding).filter(isRoot))
    sums.set(labelOf(table), await sumRows(client, table));
  await client.query("rollback");
  return sums;
}

/** The proof lasts only for tables whose later changes the feed carries. */
export async function isAllPublished({ home, stream }: Handover): Promise<boolean> {
  const leaves = referenceTables(home.sharding).flatMap(({ oid, leaf }) => (leaf ? oid : []));
  const published = await rows(
    home.client,
    `select from pg_publication_rel join pg_publication p on p.oid = prpubid
     where pubname = $1 and prrelid = any($2::oid[])`,
    [stream, leaves],
  );
  return published.length === leaves.length;
}

import { checkClauses, findUnlisted, type Listing, listSql, planListings, unlistSql } from "@reshard/node";
import { literal } from "@reshard/postgres";
import type { PreparedTables } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { MoveStream } from "../../runtime/stream.ts";

const arrayOf = (listings: Listing[]) => `array[${listings.map(listSql).map(literal)}]::text[]`;

/**
 * Records on the target which of the operator's publications its tables join, so that whoever opens it does
 * that in the same transaction. Returns what the commit point does about the source's.
 */
export async function readyPublications(
  { attempt, source, target, move, id, direction }: MoveStream,
  shape: PreparedTables,
): Promise<string> {
  const tables = shape.allTables.map((table) => table.oid);
  const { present, wanted } = await source.use((client) =>
    planListings(client, tables, move.options.publications),
  );
  // A rollback returns the tables to where their clauses came from.
  if (direction === "forward")
    refuse(await target.use((client) => checkClauses(client, target.name, wanted)));
  const joins = arrayOf(await target.use((client) => findUnlisted(client, wanted)));
  await target.change(`update reshard.streams set joins = ${joins} where move = ${id} and joins <> ${joins}`);
  // Shared tables stay. A retired schema would be published under a name that no subscriber has.
  const leaving = attempt.layout.sharesTables ? [] : present.filter(({ removable }) => removable);
  if (leaving.length === 0) return "";
  return `${leaving.map(unlistSql).join("; ")}; update reshard.streams set rejoins = ${arrayOf(leaving)} where move = ${id}`;
}

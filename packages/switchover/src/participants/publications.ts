import {
  checkClauses,
  findUnlisted,
  listSql,
  planListings,
  setPublicationJoinsSql,
  unlistSql,
} from "@reshard/node";
import type { Table } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { ShardStream } from "../shards/move.ts";

/**
 * Keeps the moving tables in the operator's publications. It records on the target which publications they join, so
 * that whichever process enables writes there adds them in the same transaction. It returns the statements by which
 * the commit takes them out of the source's publications.
 */
export async function preparePublications(
  { source, target, move, direction }: ShardStream,
  tables: Table[],
  sharesTables: boolean,
): Promise<string> {
  const oids = tables.map((table) => table.oid);
  const { present, wanted } = await source.use((client) =>
    planListings(client, oids, move.options.publications),
  );
  // Row filters and column lists need no check in a rollback, which returns the tables to the node that they came from.
  if (direction === "forward")
    refuse(await target.use((client) => checkClauses(client, target.name, wanted)));
  const joining = await target.use((client) => findUnlisted(client, wanted));
  await target.change(setPublicationJoinsSql(move.id, "joins", joining.map(listSql)));
  // Shared tables stay published on the source. A retired schema would be published under a name that no subscriber has.
  const leaving = sharesTables ? [] : present.filter(({ removable }) => removable);
  if (leaving.length === 0) return "";
  const rejoinOnRollback = setPublicationJoinsSql(move.id, "rejoins", leaving.map(listSql));
  return `${leaving.map(unlistSql).join("; ")}; ${rejoinOnRollback}`;
}

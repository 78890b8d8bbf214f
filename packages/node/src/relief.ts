import { ident, type NodeAddress, rows, withClient } from "@reshard/postgres";
import { moveNames } from "./names.ts";
import { isInstalled } from "./schema/format.ts";

/**
 * Keeps a move that no worker holds from harming a node. A frozen worker's sessions hold snapshots and
 * locks that no timeout ends. And a published table that DDL has left without a replica identity refuses
 * the application's updates, so it leaves the publication, which only means that it is copied again.
 */
export function relieveNode(node: NodeAddress, move: { id: string; attempt: number }): Promise<string[]> {
  const { prefix } = moveNames(move.id);
  return withClient(node, async (client) => {
    if (!(await isInstalled(client))) return [];
    await client.query("select reshard.end_earlier_sessions($1, $2)", [prefix, move.attempt + 1]);
    await client.query("set lock_timeout = '1s'");
    const unnamed = await rows<{ publication: string; name: string }>(
      client,
      `select pubname as publication, prrelid::regclass::text as name
       from pg_publication p join pg_publication_rel on prpubid = p.oid join pg_class c on c.oid = prrelid
       where starts_with(pubname, $1) and relreplident <> 'f' and not exists (
         select from pg_index where indrelid = c.oid and indisvalid and indimmediate
           and case relreplident when 'd' then indisprimary when 'i' then indisreplident end)`,
      [prefix],
    );
    for (const { publication, name } of unnamed) {
      await client.query(`alter publication ${ident(publication)} drop table only ${name}`);
    }
    return unnamed.map(({ name }) => name);
  });
}

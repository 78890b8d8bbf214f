import { type NodeAddress, withClient } from "../connection.ts";
import { moveNames } from "../names.ts";
import { isInstalled } from "../node/install.ts";
import { dropOrigins } from "../node/origins.ts";
import { dropOverfullSlots } from "../node/slots.ts";
import { ident, rows } from "../sql.ts";

/** Takes a feed off one of its nodes, when no worker can do it because the other is gone. */
export async function removeFeed(node: NodeAddress, id: string): Promise<void> {
  await dropOverfullSlots(node, { id, maxRetainedWal: "-1" });
  await withClient(node, async (client) => {
    if (!(await isInstalled(client))) return;
    await dropOrigins(client, id);
    const publication = moveNames(id).stream("forward");
    const tables = await rows<{ oid: number }>(
      client,
      "select prrelid as oid from pg_publication_rel join pg_publication p on p.oid = prpubid where pubname = $1 and (select relreplident from pg_class where oid = prrelid) = 'f'",
      [publication],
    );
    await client.query(`set lock_timeout = '1s'; drop publication if exists ${ident(publication)}`);
    for (const { oid } of tables) await client.query("select reshard.restore_identity($1::oid)", [oid]);
    for (const table of ["attempts", "streams", "objects", "chunks", "proofs"]) {
      await client.query(`delete from reshard.${table} where move = $1`, [id]);
    }
  });
}

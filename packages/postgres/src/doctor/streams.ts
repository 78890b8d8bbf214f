import { type NodeAddress, withClient } from "../connection.ts";
import { lockBriefly } from "../locks.ts";
import { moveNames } from "../names.ts";
import { dropPublication } from "../node/drop-publication.ts";
import { isInstalled } from "../node/install.ts";
import { dropOrigins } from "../node/origins.ts";
import { dropSlot } from "../node/slots.ts";
import { findWidened } from "../rows/identities.ts";

/** Takes a feed, or the streams and records of a move, off one node when no worker can do it. */
export function removeFeed(node: NodeAddress, id: string): Promise<void> {
  const streams = (["forward", "backward"] as const).map(moveNames(id).stream);
  return withClient(node, async (client) => {
    for (const name of streams) await dropSlot(client, name);
    await dropOrigins(client, id);
    await client.query("set lock_timeout = '1s'");
    for (const name of streams) await dropPublication(client, name);
    if (!(await isInstalled(client))) return;
    for (const table of await findWidened(client))
      await lockBriefly(client, table, `select reshard.restore_identity(${table.oid})`);
    for (const table of ["attempts", "streams", "objects", "chunks", "proofs", "blocks"])
      await client.query(`delete from reshard.${table} where move = $1`, [id]);
  });
}

import { lockBriefly, type NodeAddress, withClient } from "@reshard/postgres";
import { moveNames } from "../names.ts";
import { dropOrigins } from "../replication/origins.ts";
import { dropPublication } from "../replication/publications.ts";
import { dropSlot } from "../replication/slots.ts";
import { isInstalled } from "../schema/format.ts";
import { findWidened } from "../stores/tables.ts";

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

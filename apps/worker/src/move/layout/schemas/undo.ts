import { dropSchema, findHolders, findSchemas, isLockTimeout, literal } from "@reshard/postgres";
import { CopyInUse, dismantlingGuard, type NodeLink, sleep } from "@reshard/replication";
import type { Attempt } from "../../attempt.ts";
import { confirmDisposable, placeCopiesSql, readCopies } from "./copies.ts";
import { outwaitDumps } from "./dumps.ts";
import { schemasOf } from "./shards.ts";

export async function dropCopies(attempt: Attempt, node: NodeLink): Promise<void> {
  if (node === attempt.owner) return;
  const isShown = !attempt.move.switchedAt || attempt.move.goal === "rollback";
  if (isShown) await outwaitDumps(node);
  await node.rows(`${node.receiverGuard}; ${placeCopiesSql(attempt, "hidden")}`);
  for (;;) {
    try {
      await node.use(async (client) => {
        await confirmDisposable(attempt, node, client);
        for (const name of (await readCopies(attempt, client)).values())
          await dropSchema(client, name, dismantlingGuard(node));
      });
      return attempt.progress.waitFor("readers", null);
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
      const inCopies = `relation in (select objid from reshard.objects_in_copies(${literal(attempt.move.id)}))`;
      const [reader] = await node.use((client) => findHolders(client, inCopies));
      const readers = `transactions that still use the old copy on ${node.name}${reader?.pid ? `, such as that of pid ${reader.pid}` : ""}`;
      if (performance.now() > node.lockDeadline) {
        attempt.progress.waitFor("readers", null);
        throw new CopyInUse(readers);
      }
      attempt.progress.waitFor("readers", readers);
      await sleep(200, attempt.signal);
    }
  }
}

/** Removes the ownership rows of shards that the node does not own. A tombstone keeps its row, to name the owner. */
export async function forgetShards(attempt: Attempt, node: NodeLink): Promise<void> {
  const schemas = schemasOf(attempt);
  const marked = (await node.use((client) => findSchemas(client, schemas))).filter(
    (schema) => schema.tombstone,
  );
  const unmarked = schemas.filter((schema) => !marked.some(({ name }) => name === schema));
  await node.change(`delete from reshard.ownership where keyspace = ${literal(attempt.move.keyspace)} and not owned
    and schema_name = any(array[${unmarked.map(literal)}]::text[]);
    delete from reshard.counts where keyspace not in (select keyspace from reshard.ownership)`);
}

import { isKnownSql } from "@reshard/node";
import { ident, literal } from "@reshard/postgres";
import { inRange } from "../copy/plan.ts";
import type { Brakes } from "../link/brakes.ts";
import type { NodeLink } from "../link/node-link.ts";
import { dismantlingGuard } from "../records.ts";
import { type MovingTable, parentsFirst } from "../table.ts";
import { sleep } from "../time.ts";

const BLOCKS_PER_BATCH = 1024;
const BLOCK_BYTES = 8192;

/**
 * Deletes the move's rows from a node that does not own them, and fires no trigger or cascade. After each batch
 * it sleeps as long as the batch took. Child tables go first, as they are found through their parents.
 * It leaves a table alone that has been replaced or attached anew meanwhile.
 */
export async function removeRows(node: NodeLink, tables: MovingTable[], brakes: Brakes): Promise<void> {
  const { id, progress, signal } = node.supervisor;
  for (const { onTarget, label } of parentsFirst(tables).reverse()) {
    const readFile = async () => {
      const name = literal(onTarget.name);
      const [file] = await node.rows<{ filenode: number; blocks: number }>(
        `select pg_relation_filenode(${name}) as filenode,
                (pg_relation_size(${name}) / current_setting('block_size')::integer)::float8 as blocks`,
      );
      return file ?? { filenode: 0, blocks: 0 };
    };
    progress.waitFor("removal", `the shards' rows to be deleted from ${label} on ${node.name}`);
    // A rewrite meanwhile may have put rows into ranges that were done.
    for (
      let file = await readFile(), done = 0;
      file.filenode !== done;
      [done, file] = [file.filenode, await readFile()]
    ) {
      for (let first = 0, end: number | null = 0; end !== null; first = end ?? 0) {
        const wanted = Math.min(BLOCKS_PER_BATCH, file.blocks - first) * BLOCK_BYTES;
        const bytes = await brakes.admit({ target: node, bytes: wanted, frees: true });
        end = first + Math.ceil((bytes ?? wanted) / BLOCK_BYTES);
        if (end >= file.blocks) end = null;
        const remove = `delete from only ${onTarget.name} t where ${onTarget.moving(inRange({ first, end }))}
          and ${isKnownSql(id, onTarget.name)}`;
        const started = performance.now();
        await node.write((client) => client.query(`${dismantlingGuard(node)}; ${remove}`));
        if (end !== null) await sleep(performance.now() - started, signal);
      }
    }
  }
  progress.waitFor("removal", null);
}

/** A statement for the operator, as the fence refuses a plain DELETE of such rows. */
export function deletePastFenceSql(table: { schema: string; name: string }, condition: string): string {
  return `begin; set local session_replication_role = replica; set local reshard.mover = on; delete from only ${ident(table.schema, table.name)} t where ${condition.replaceAll(/\n */g, " ")}; commit`;
}

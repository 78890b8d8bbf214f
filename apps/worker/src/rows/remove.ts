import { literal } from "@reshard/postgres";
import { cut, inRange } from "../phases/copy/ranges.ts";
import type { Attempt } from "../runtime/attempt.ts";
import type { NodeLink } from "../runtime/node-link.ts";
import { sleep } from "../runtime/time.ts";
import { type MovingTable, parentsFirst } from "../table.ts";

const BLOCKS_PER_BATCH = 1024;

/**
 * Deletes the move's rows from a node that does not own them, and fires no trigger or cascade. It rests
 * as long as each batch took. Followers go first, as they are found through their parents.
 */
export async function removeRows(attempt: Attempt, node: NodeLink, tables: MovingTable[]): Promise<void> {
  for (const { onTaker, label } of parentsFirst(tables).reverse()) {
    const readFile = async () => {
      const name = literal(onTaker.name);
      const [file] = await node.rows<{ filenode: number; blocks: number }>(
        `select pg_relation_filenode(${name}) as filenode,
                (pg_relation_size(${name}) / current_setting('block_size')::integer)::float8 as blocks`,
      );
      return file ?? { filenode: 0, blocks: 0 };
    };
    attempt.progress.waitFor("removal", `the shards' rows to be deleted from ${label} on ${node.name}`);
    // A rewrite meanwhile may have put rows into ranges that were done.
    for (
      let file = await readFile(), done = 0;
      file.filenode !== done;
      [done, file] = [file.filenode, await readFile()]
    ) {
      for (const range of cut({ first: 0, end: null }, file.blocks, BLOCKS_PER_BATCH)) {
        const started = performance.now();
        await node.rows(
          `${node.receiverGuard}; delete from only ${onTaker.name} t where ${onTaker.moving(inRange(range))}`,
        );
        if (range.end !== null) await sleep(performance.now() - started, attempt.signal);
      }
    }
  }
  attempt.progress.waitFor("removal", null);
}

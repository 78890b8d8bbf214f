import type { LedgerEntry } from "@reshard/control";
import { dropSchema, dropSlot, findSchemas, ident, literal, sqlState } from "@reshard/postgres";
import { confirmDisposable, dropAsides, placeCopiesSql, readCopies } from "../../layout/copies.ts";
import { restoreCreate } from "../../layout/creation.ts";
import { disarm } from "../../layout/fence.ts";
import type { Attempt } from "../../runtime/attempt.ts";
import { isLockTimeout } from "../../runtime/locks.ts";
import type { NodeLink } from "../../runtime/node-link.ts";
import { sleep } from "../../runtime/time.ts";
import { dropPublication } from "../../stream/publication.ts";

type Undo = (attempt: Attempt, node: NodeLink, entry: LedgerEntry) => Promise<void>;

const STILL_NEEDED = "2BP01";

/** How each kind of ledger entry is undone, in the order in which they must be. Each can be run again. */
export const UNDO: Record<LedgerEntry["kind"], Undo> = {
  access: restoreCreate,
  slot: (_, node, { name }) => node.use((client) => dropSlot(client, name, node.guard)),
  publication: (_, node, { name }) => dropPublication(node, name),
  async copy(attempt, node) {
    if (node !== attempt.owner) await dropCopies(attempt, node);
    const records = ["copies", "streams", "objects", "chunks", "proofs"];
    await node.change(
      records
        .map((table) => `delete from reshard.${table} where move = ${literal(attempt.move.id)};`)
        .join(""),
    );
  },
  // A copy that is not the owner's keeps its fence for as long as it exists.
  fence: (attempt, node) => disarm(attempt, node).then(() => node.change("")),
  aside: dropAsides,
  async extension(attempt, node, { name }) {
    if (node === attempt.owner || attempt.move.switchedAt) return;
    await node.change(`drop extension if exists ${ident(name)}`).catch((error) => {
      if (sqlState(error) !== STILL_NEEDED) throw error;
    });
  },
  /** A tombstone needs its row, to name the owner. */
  async ownership({ move }, node) {
    const schemas = move.shards.map(({ schema }) => schema);
    const marked = (await node.use((client) => findSchemas(client, schemas))).filter(
      (schema) => schema.tombstone,
    );
    const unmarked = schemas.filter((schema) => !marked.some(({ name }) => name === schema));
    await node.change(`delete from reshard.ownership where keyspace = ${literal(move.keyspace)} and not owned
      and schema_name = any(array[${unmarked.map(literal)}]::text[])`);
  },
  attempt: ({ move }, node) => node.change(`delete from reshard.attempts where move = ${literal(move.id)}`),
};

async function dropCopies(attempt: Attempt, node: NodeLink): Promise<void> {
  await node.rows(`${node.receiverGuard}; ${placeCopiesSql(attempt, "hidden")}`);
  for (;;) {
    try {
      await node.use(async (client) => {
        await confirmDisposable(attempt, node, client);
        for (const name of (await readCopies(attempt, client)).values())
          await dropSchema(client, name, node.receiverGuard);
      });
      return attempt.progress.waitFor("readers", null);
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
      attempt.progress.waitFor("readers", `transactions that still use the old copy on ${node.name}`);
      await sleep(200, attempt.signal);
    }
  }
}

import type { LedgerEntry } from "@reshard/contract";
import { dropOrigins, dropPublication, dropSlot } from "@reshard/node";
import { ident, literal, sqlState } from "@reshard/postgres";
import type { Undo } from "../../layout/layout.ts";

const STILL_NEEDED = "2BP01";
const RECORDS = ["copies", "streams", "objects", "chunks", "proofs"];

const byLayout: Undo = async (attempt, node, entry) =>
  attempt.layout.undo[entry.kind]?.(attempt, node, entry);

/** How each kind of ledger entry is undone, in the order in which they must be. Each can be run again. */
export const UNDO: Record<LedgerEntry["kind"], Undo> = {
  access: byLayout,
  slot: (_, node, { name }) => node.use((client) => dropSlot(client, name, node.guard)),
  publication: (_, node, { name }) => node.use((client) => dropPublication(client, name, node.guard)),
  identity: byLayout,
  sequence: byLayout,
  async copy(attempt, node, entry) {
    await byLayout(attempt, node, entry);
    await node.change(
      RECORDS.map((table) => `delete from reshard.${table} where move = ${literal(attempt.move.id)};`).join(
        "",
      ),
    );
  },
  origin: ({ move }, node) => node.use((client) => dropOrigins(client, move.id, node)),
  // A copy that is not the owner's keeps its fence for as long as it exists.
  fence: byLayout,
  aside: byLayout,
  async extension(attempt, node, { name }) {
    if (node === attempt.owner || attempt.move.switchedAt) return;
    await node.change(`drop extension if exists ${ident(name)}`).catch((error) => {
      if (sqlState(error) !== STILL_NEEDED) throw error;
    });
  },
  ownership: byLayout,
  attempt: ({ move }, node) => node.change(`delete from reshard.attempts where move = ${literal(move.id)}`),
};

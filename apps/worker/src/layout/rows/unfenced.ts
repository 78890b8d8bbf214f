import { checkNewTables, readLeaves, recordKnownSql } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Attempt } from "../../runtime/attempt.ts";
import type { Leg } from "../../runtime/leg.ts";
import type { NodeLink } from "../../runtime/node-link.ts";
import { every } from "../../runtime/time.ts";

const POLL_MS = 1000;

/** Refuses if the move's copy on the node has rows that the move may not have put there. */
export async function confirmOnlyCopies({ move }: Attempt, node: NodeLink): Promise<void> {
  refuse(await node.use((client) => checkNewTables(client, node.name, move.keyspace, move.id)));
}

/** DDL on the target alone changes nothing that the stream would notice. */
export function watchForUnfencedRows(leg: Leg): void {
  leg.background(every(POLL_MS, leg.signal, () => confirmOnlyCopies(leg.attempt, leg.taker)));
}

/** The source's tables as the cutover finds them become the old copy. Later DDL there calls that cutover off. */
export async function recordOldCopy({ giver, move }: Leg, schemas: string[]): Promise<void> {
  await giver.change(
    recordKnownSql(move.id, await giver.use((client) => readLeaves(client, schemas, move.id))),
  );
}

import { checkNewTables, readLeaves, recordKnownSql } from "@reshard/layouts";
import { every, type NodeLink } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { Attempt } from "../../attempt.ts";
import type { MoveStream } from "../../stream.ts";

const POLL_MS = 1000;

/** Refuses if the move's copy on the node has rows that the move may not have put there. */
export async function confirmOnlyCopies({ move }: Attempt, node: NodeLink): Promise<void> {
  refuse(await node.use((client) => checkNewTables(client, node.name, move.keyspace, move.id)));
}

/** DDL on the target alone changes nothing that the stream would notice. */
export function watchForUnfencedRows(stream: MoveStream): void {
  stream.background(every(POLL_MS, stream.signal, () => confirmOnlyCopies(stream.attempt, stream.target)));
}

/** The source's tables as the cutover finds them become the old copy. Later DDL there calls that cutover off. */
export async function recordOldCopy({ source, move }: MoveStream, schemas: string[]): Promise<void> {
  await source.change(
    recordKnownSql(move.id, await source.use((client) => readLeaves(client, schemas, move.id))),
  );
}

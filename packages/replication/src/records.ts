import {
  type CopiedChunk,
  invalidateTablesSql,
  markUnbuiltSql,
  type RecordedObject,
  readCopiedChunks,
  readObjects,
  readStream,
  type StreamRow,
  updateStreamSql,
} from "@reshard/node";
import type { NodeLink } from "./link/node-link.ts";
import type { Stream } from "./stream.ts";

// The target's record of a stream's copy. The stores of @reshard/node make the SQL.

/** A stream's copy: where it is, and under which key it is recorded there. */
export type Copy = Pick<Stream, "key" | "target">;

/** Starts a transaction that changes the copy. */
export function beginReceiving({ target }: Copy, { durable = true } = {}): string {
  // What is not durable is lost only together with its record, and a later durable commit covers it.
  return `begin; ${target.receiverGuard}${durable ? "" : "; set local synchronous_commit = off"}`;
}

/** Starts a transaction that deletes a part of a node's copy, which then no longer counts as complete. */
export function dismantlingGuard(node: NodeLink): string {
  return `${node.receiverGuard}; ${markUnbuiltSql(node.supervisor.id)}`;
}

const NO_COPY = { position: null, lineages: null, builtFor: null, needsRebuild: true, needsRefresh: false };

export async function readCopyState({ key, target }: Copy) {
  return (await target.use((client) => readStream(client, key))) ?? NO_COPY;
}

export function setState({ key, target }: Copy, changes: Partial<StreamRow>): Promise<void> {
  return target.change(updateStreamSql(key, changes));
}

/** The objects that a node has on record under a stream's key, in the order in which they were made. */
export function readRecorded(node: NodeLink, key: string): Promise<RecordedObject[]> {
  return node.use((client) => readObjects(client, key));
}

/** The finished chunks, by table id. */
export type Chunks = Map<string, CopiedChunk[]>;

export async function readChunks({ key, target }: Copy): Promise<Chunks> {
  return Map.groupBy(await target.use((client) => readCopiedChunks(client, key)), (chunk) => chunk.key);
}

/** Has the next `prepare` drop the tables and make them again. */
export function invalidateTables({ key, target }: Copy, tables: string[] | "all"): Promise<void> {
  return target.change(invalidateTablesSql(key, tables));
}

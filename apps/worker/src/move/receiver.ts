import { formatLsn, ident, type Lsn, literal, parseLsn } from "@reshard/postgres";
import type { Versioned } from "./phases/prepare/difference.ts";
import type { Attempt } from "./runtime/attempt.ts";
import type { NodeLink } from "./runtime/node-link.ts";
import type { Stream } from "./runtime/stream.ts";
import type { MovingTable } from "./table.ts";

/** What the target has recorded about its copy as a whole. */
export interface ReceiverState {
  position: Lsn | null;
  lineages: string | null;
  builtFor: string | null;
  condemned: boolean;
  needsRefresh: boolean;
}

export async function readReceiver(stream: Stream): Promise<ReceiverState> {
  const [row] = await stream.target.rows<Omit<ReceiverState, "position"> & { position: string | null }>(
    `select position, lineages, built_for as "builtFor", condemned, needs_refresh as "needsRefresh"
     from reshard.streams where move = ${stream.id}`,
  );
  if (!row) return { position: null, lineages: null, builtFor: null, condemned: true, needsRefresh: false };
  return { ...row, position: row.position === null ? null : parseLsn(row.position) };
}

/** Starts a transaction that changes the copy. */
export function beginReceiving(stream: Stream, { durable = true } = {}): string {
  // What is not durable is lost only together with its record, and a later durable commit covers it.
  return `begin; ${stream.target.receiverGuard}${durable ? "" : "; set local synchronous_commit = off"}`;
}

/** Starts a transaction that deletes a part of a node's copy, which can then no longer be claimed. */
export function dismantlingGuard({ move }: Attempt, node: NodeLink): string {
  return `${node.receiverGuard};
    update reshard.streams set built_for = null where move = ${literal(move.id)} and built_for is not null`;
}

export function setPositionSql(stream: Stream, position: Lsn): string {
  return `update reshard.streams set position = ${literal(formatLsn(position))} where move = ${stream.id}`;
}

function having(stream: Stream, keys: string[] | "all"): string {
  return `move = ${stream.id}${keys === "all" ? "" : ` and key = any(array[${keys.map(literal)}]::text[])`}`;
}

/** Forgets that the tables' rows were copied and verified. */
export function forgetRowsSql(stream: Stream, keys: string[] | "all"): string {
  return `delete from reshard.chunks where ${having(stream, keys)}; delete from reshard.proofs where ${having(stream, keys)}`;
}

export function forgetObjectsSql(stream: Stream, keys: string[] | "all"): string {
  return `delete from reshard.objects where ${having(stream, keys)}; ${forgetRowsSql(stream, keys)}`;
}

/** Has the next `prepare` drop the tables and make them again. */
export async function distrust(stream: Stream, keys: string[] | "all"): Promise<void> {
  await stream.target.change(`
    update reshard.objects set version = 'distrusted' where version is not null and ${having(stream, keys)};
    update reshard.streams set built_for = null where move = ${stream.id};
    ${forgetRowsSql(stream, keys)}`);
}

/** Has the next `prepare` drop the whole copy and make it again. */
export async function condemn(stream: Stream): Promise<void> {
  await stream.target.change(`update reshard.streams set condemned = true where move = ${stream.id}`);
}

/**
 * The statements to put around writes to the target's table. Triggers and rules that are enabled for
 * replicas would fire a second time, so they are off for just that part of the transaction.
 */
export function hush({ replicaHooks, onTarget }: MovingTable): { before: string; after: string } {
  // They come with the indexes, so they may not be there yet.
  const alter = (action: (always: boolean) => string) =>
    replicaHooks
      .map(({ kind, name, always }) => {
        const statement = `alter table only ${onTarget.name} ${action(always)} ${kind} ${ident(name)}`;
        return `do ${literal(`begin ${statement}; exception when undefined_object then null; end`)};`;
      })
      .join("");
  return {
    before: alter(() => "disable"),
    after: alter((always) => `enable ${always ? "always" : "replica"}`),
  };
}

/** The objects that a node has on record for the move whose id is the literal `id`, in the order in which they were made. */
export async function readRecorded(node: NodeLink, id: string): Promise<Versioned[]> {
  const found = await node.rows<{ definition: Versioned; version: string | null }>(
    `select definition, version from reshard.objects where move = ${id} order by made`,
  );
  return found.map(({ definition, version }) => ({ ...definition, version }));
}

/** Has the next `copy` bring the whole copy up to a new snapshot. */
export async function demandRefresh(stream: Stream): Promise<void> {
  await stream.target.change(`update reshard.streams set needs_refresh = true where move = ${stream.id}`);
}

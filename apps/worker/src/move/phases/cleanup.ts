import type { FinishedState, LedgerEntry } from "@reshard/contract";
import { notOwned } from "@reshard/layouts";
import {
  dropOrigins,
  dropPublication,
  dropSlot,
  forgetMoveSql,
  identifyNode,
  readOwned,
} from "@reshard/node";
import { ident, sqlState, withClient } from "@reshard/postgres";
import { CopyInUse, isStandby, LockUnavailable, type NodeLink, waitForStandbys } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { Attempt } from "../attempt.ts";

/** Ledger entries that may stay on the owner, as they change no statement's result. Undoing them needs table locks. */
const HARMLESS: LedgerEntry["kind"][] = ["identity", "sequence", "fence"];
/** A cancel waits for those locks this long, or ten times maxPauseMs if that is more. */
const LOCK_WAIT_MS = 10_000;
/** A cancel waits this many retries, about a minute, for a target that is down. */
const TARGET_RETRIES = 16;

/**
 * Undoes the ledger, and with it drops the copy on the node that does not own the shards. A cancel always ends:
 * what it cannot undo stays in the ledger, and is harmless or on a node that does not own the shards.
 */
export async function cleanup(attempt: Attempt): Promise<FinishedState> {
  const { lease, owner, from: source, to: target, move } = attempt;
  const other = owner === source ? target : source;
  const outage = await probeTarget(attempt);
  // The first attempt has waited for the locks already, and the retries of an outage are to be short.
  const lockWaitMs = outage ? 0 : Math.max(LOCK_WAIT_MS, 10 * move.options.maxPauseMs);
  const leftBehind: string[] = [];
  let copyInUse: CopyInUse | undefined;
  const undo = async (entries: LedgerEntry[]) => {
    // The owner comes first, so that its slot and triggers go even if the other node is down.
    for (const node of outage || copyInUse ? [owner] : [owner, other]) {
      for (const kind of Object.keys(UNDO)) {
        for (const entry of entries.filter((entry) => entry.node === node.name && entry.kind === kind))
          leftBehind.push(...(await undoEntry(attempt, node, entry, lockWaitMs)));
      }
    }
    if (outage && move.retries < TARGET_RETRIES) throw outage;
  };
  if (move.phase !== "check") {
    await lease.enter("cleanup");
    const made = (await lease.ledger.list()).filter((entry) => entry.kind !== "attempt");
    if (made.length > 0) await confirmOwner(attempt);
    // Until the owner's standbys have the cutover, a failover of the owner would need the old copy.
    if (made.length > 0 && move.switchedAt) await waitForStandbys(owner, "drop the old copy");
    await undo(made).catch((error) => {
      if (!(error instanceof CopyInUse)) throw error;
      copyInUse = error;
      const remedy = "Once they have ended, `reshard doctor --fix` removes it.";
      leftBehind.push(
        `${target.name} keeps its copy, which takes no writes, for ${error.message}. ${remedy}`,
      );
    });
    // Touching a node adds its attempt row to the ledger, so those are listed last.
    await undo((await lease.ledger.list()).filter((entry) => !HARMLESS.includes(entry.kind)));
    if (outage) {
      const remedy = "Once it is back, `reshard doctor --fix` removes it.";
      leftBehind.push(`${target.name} is down and keeps its copy, which takes no writes. ${remedy}`);
    }
    for (const message of leftBehind) await lease.event("left-behind", message);
  }
  await attempt.progress.report();
  if (move.rolledBackAt) return "rolled-back";
  return move.switchedAt ? "done" : "cancelled";
}

/** If a cancel has to leave the entry in the ledger, returns the message that says why. */
async function undoEntry(
  attempt: Attempt,
  node: NodeLink,
  entry: LedgerEntry,
  lockWaitMs: number,
): Promise<string[]> {
  const mayLeave =
    node === attempt.owner ? HARMLESS.includes(entry.kind) : entry.kind === "copy" && !attempt.sharesTables;
  if (attempt.move.goal === "cancel" && mayLeave) node.lockDeadline = performance.now() + lockWaitMs;
  try {
    await UNDO[entry.kind](attempt, node, entry);
    await attempt.lease.ledger.remove(entry);
    return [];
  } catch (error) {
    if (!(error instanceof LockUnavailable)) throw error;
    attempt.progress.waitFor("lock", null);
    return [
      `The ${entry.kind} entry stays in the ledger, and is harmless. ${node.name} had no gap between transactions to ${error.message}.`,
    ];
  } finally {
    node.lockDeadline = Number.POSITIVE_INFINITY;
  }
}

/** For a cancel that has failed before: why the target cannot be used now, if it cannot. */
async function probeTarget({ move, to: target, signal }: Attempt): Promise<unknown> {
  if (move.goal !== "cancel" || move.kind !== "shards" || move.retries === 0) return undefined;
  try {
    const { standby } = await withClient(target.address, identifyNode, { signal });
    return standby ? isStandby(target.name) : undefined;
  } catch (error) {
    signal.throwIfAborted();
    return error;
  }
}

/** Whatever the control database says, a copy is dropped only while the other node says that it owns the shards. */
async function confirmOwner({ owner, move }: Attempt): Promise<void> {
  const known = await owner.use((client) => readOwned(client, move.keyspace));
  const owned = new Set(known.map((row) => row.shard));
  refuse(move.shards.filter(({ id }) => !owned.has(id)).map((shard) => notOwned(owner.name, shard)));
}

const DEPENDENT_OBJECTS_STILL_EXIST = "2BP01";

type Undo = (attempt: Attempt, node: NodeLink, entry: LedgerEntry) => Promise<void>;

const byLayout: Undo = async (attempt, node, entry) => attempt.layout.undo[entry.kind]?.(node, entry);

/** How each kind of ledger entry is undone, in the order in which they must be. Each can be run again. */
const UNDO: Record<LedgerEntry["kind"], Undo> = {
  access: byLayout,
  slot: (_, node, { name }) => node.use((client) => dropSlot(client, name, node.guard)),
  publication: (_, node, { name }) => node.use((client) => dropPublication(client, name, node.guard)),
  identity: byLayout,
  sequence: byLayout,
  async copy(attempt, node, entry) {
    await byLayout(attempt, node, entry);
    await node.change(forgetMoveSql(attempt.id, ["copies", "streams", "objects", "chunks", "proofs"]));
  },
  origin: ({ move }, node) => node.use((client) => dropOrigins(client, move.id, node)),
  // A copy that is not the owner's keeps its fence for as long as it exists.
  fence: byLayout,
  aside: byLayout,
  async extension(attempt, node, { name }) {
    if (node === attempt.owner || attempt.move.switchedAt) return;
    await node.change(`drop extension if exists ${ident(name)}`).catch((error) => {
      if (sqlState(error) !== DEPENDENT_OBJECTS_STILL_EXIST) throw error;
    });
  },
  ownership: byLayout,
  attempt: ({ move }, node) => node.change(forgetMoveSql(move.id, ["attempts"])),
};

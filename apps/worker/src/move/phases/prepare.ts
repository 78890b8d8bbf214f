import { notOwned } from "@reshard/layouts";
import {
  dropOrigins,
  dropSlot,
  findUnowned,
  readStream,
  setDestinationSql,
  startStreamAtSql,
} from "@reshard/node";
import { findTransactions } from "@reshard/postgres";
import { prepare as prepareStream, waitOut, withdraw } from "@reshard/replication";
import { ReshardError, refuse } from "@reshard/shardmap";
import type { MoveStream } from "../stream.ts";

/** The most sessions that the cutover has in use at once. */
const CUTOVER_SESSIONS = { source: 5, target: 2 };

/** Records the move on both nodes, and readies the source's tables and the target's for the copy. */
export async function prepare(stream: MoveStream) {
  const { attempt, source, target, move, kind } = stream;
  const { layout } = attempt;
  await Promise.all([stream.enter("prepare"), source.claim(), target.claim()]);
  const unowned = await source.use((client) => findUnowned(client, move.keyspace, stream.shards));
  refuse(unowned.map((shard) => notOwned(source.name, shard)));
  await layout.register(stream);
  if (stream.direction === "backward") await startReverseStream(stream);

  return prepareStream(stream, {
    async readTables() {
      const tables = await layout.readTables(stream);
      if (kind === "retained") return tables;
      const nameNewOwner = () => source.change(setDestinationSql(move.id, target.name));
      return { ...tables, arm: () => nameNewOwner().then(() => tables.arm()) };
    },
    async armed(fingerprint) {
      attempt.failureCounts.fingerprint = fingerprint;
      if (kind === "forward")
        await Promise.all([source.warm(CUTOVER_SESSIONS.source), target.warm(CUTOVER_SESSIONS.target)]);
    },
    async afterFailover() {
      // A promoted source may have got its gate only in this attempt, and older transactions do not take it.
      if (kind === "forward") await waitOut(source, "arm the gate", findTransactions);
    },
    async beforeTargetChanges() {
      // An earlier try at the cutover may have published the target's tables for the reverse stream. That
      // publication would refuse deletes from a table that has lost its key.
      if (kind === "forward") await withdraw(target, stream.names.stream("backward"));
    },
  });
}

/** The old copy is exactly what the new owner held when it began to take writes, so the reverse stream starts there. */
async function startReverseStream(stream: MoveStream): Promise<void> {
  const { source, target, key, names } = stream;
  // Nothing reads the forward slot again, and it would hold the old owner's WAL until cleanup.
  await target.use((client) => dropSlot(client, names.stream("forward"), target.receiverGuard));
  await source.use((client) => dropOrigins(client, key, source));
  const openedAt = (await source.use((client) => readStream(client, key)))?.openedAt;
  if (openedAt) {
    const started = await target.rows(`${target.receiverGuard}; ${startStreamAtSql(key, openedAt)}`);
    if (started.length > 0) return;
  }
  const message = `Node ${openedAt ? target.name : source.name} has no record of this move's cutover.`;
  throw new ReshardError("ownership-mismatch", message);
}

import { advanceSlot, readSlots, recordChunksSql } from "@reshard/node";
import { type Lsn, readFingerprint } from "@reshard/postgres";
import { sum } from "@reshard/units";
import type pg from "pg";
import { schemaChanged } from "../errors.ts";
import type { TableProgress } from "../link/supervisor.ts";
import { beginReceiving, type Chunks, readChunks, readCopyState } from "../records.ts";
import { pipeRows } from "../rows/transfer.ts";
import {
  OUT_OF_TIME,
  REWRITTEN,
  type Snapshot,
  type SourceSnapshot,
  snapshotSource,
  snapshotTooShort,
} from "../snapshot.ts";
import type { PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { bundles, depthOf, disableTriggers, needsOwnTransaction, parentsFirst } from "../table.ts";
import { sleep } from "../time.ts";
import { chunkBytes, gaps, inRange, type Piece, planChunks, readSizes, takeBytes } from "./plan.ts";
import { refresh } from "./refresh.ts";

const LIMIT_POLL_MS = 100;

/** How a try at copying some chunks ended. */
type Outcome = "copied" | typeof OUT_OF_TIME | typeof REWRITTEN;

/**
 * Copies the chunks that the target lacks. Each round has a snapshot of its own, and first brings the
 * finished chunks up to it, so the copy is always a part of one snapshot. Returns what the target holds in the end.
 */
export async function copy(stream: Stream, prepared: PreparedTables): Promise<Map<string, TableProgress>> {
  for (let round = 0; ; round++) {
    const [done, { needsRefresh }] = await Promise.all([readChunks(stream), readCopyState(stream)]);
    if (!needsRefresh && prepared.tables.every((table) => gaps(done.get(table.id) ?? []).length === 0)) {
      return progressOf(prepared, done, []);
    }
    if (round === 0) await stream.enter("copy");
    await copyRound(stream, prepared, done);
  }
}

async function copyRound(stream: Stream, prepared: PreparedTables, before: Chunks): Promise<void> {
  using snapshot = await snapshotSource(stream.source);
  const sizes = await snapshot.read("Reading the tables' sizes", async (client) => {
    if ((await readFingerprint(client, prepared.subject)) !== prepared.fingerprint) throw schemaChanged();
    return readSizes(client, prepared.tables);
  });
  const done = await refresh(stream, prepared, snapshot, before, sizes);
  await releaseWal(stream, snapshot.lsn);

  const targetBytes = chunkBytes([...sizes.values()], stream.limits.connections);
  const work = parentsFirst(prepared.tables).flatMap((table) => {
    const size = sizes.get(table.oid);
    if (!size) return [];
    const chunks = planChunks(table, size, done.get(table.id) ?? [], targetBytes);
    return chunks.map((chunk) => ({ table, size, chunk }));
  });
  stream.progress.tables = progressOf(prepared, done, work);
  // A child row is copied only after its parent, as nothing else on the target tells which shard it is in.
  const outcomes: Outcome[] = [];
  for (const level of Map.groupBy(work, ({ table }) => depthOf(table)).values()) {
    const whole = await copyLevel(stream, snapshot, level, outcomes);
    if (outcomes.length > 0 && outcomes.every((outcome) => outcome === OUT_OF_TIME))
      throw snapshotTooShort("Copying one chunk");
    if (!whole || outcomes.some((outcome) => outcome !== "copied")) return;
  }
}

/**
 * Copies the chunks of tables that are equally far from the shard key, on several connections. False if the round
 * ended before all were begun. A round's first chunk is begun however old the snapshot is, unless a brake holds it.
 */
async function copyLevel(
  stream: Stream,
  snapshot: SourceSnapshot,
  level: Piece[],
  outcomes: Outcome[],
): Promise<boolean> {
  const { source, target, brakes, signal } = stream;
  // A task that fails stays in the set, so that the next wait rejects.
  const running = new Set<Promise<unknown>>();
  let hasFailed = false;
  const isOver = () => snapshot.isAging || holdsMuchWal(stream, brakes.headOf(source) - snapshot.lsn);
  const giveUp = () => isOver() || hasFailed;
  let begun = outcomes.length > 0;

  for (let rest of bundles(level, ({ table, size }) =>
    needsOwnTransaction(table) ? Infinity : size.bytes,
  )) {
    for (; rest.length > 0; begun = true) {
      // The operator may raise the limit meanwhile.
      while (hasFailed || running.size >= stream.limits.connections)
        await Promise.race([...running, sleep(LIMIT_POLL_MS, signal)]);
      const wanted = sum(rest, ({ chunk }) => chunk.bytes);
      const bytes = begun && isOver() ? null : await brakes.admit({ source, target, bytes: wanted, giveUp });
      if (bytes === null) return Promise.all(running).then(() => false);
      const [now, later] = takeBytes(rest, bytes);
      if (later[0] && now.length + later.length > rest.length) stream.progress.addChunk(later[0].chunk.key);
      const task = copyPieces(stream, snapshot, now).then((ends) => {
        outcomes.push(...ends);
        running.delete(task);
      });
      running.add(task);
      task.catch(() => {
        hasFailed = true;
      });
      rest = later;
    }
  }
  await Promise.all(running);
  return true;
}

function progressOf(prepared: PreparedTables, done: Chunks, work: Piece[]): Map<string, TableProgress> {
  const left = Map.groupBy(work, ({ chunk }) => chunk.key);
  return new Map(
    prepared.tables.map(({ id, label }) => {
      const [finished, coming] = [done.get(id) ?? [], left.get(id) ?? []];
      const bytes = sum(finished, (chunk) => chunk.bytes);
      const totalBytes = bytes + sum(coming, ({ chunk }) => chunk.bytes);
      const rows = sum(finished, (chunk) => chunk.rows);
      return [id, { table: label, rows, bytes, totalBytes, chunksLeft: coming.length }];
    }),
  );
}

/** Copies the pieces together if it can, and else one by one. */
async function copyPieces(stream: Stream, snapshot: Snapshot, pieces: Piece[]): Promise<Outcome[]> {
  const outcome = await snapshot.readTables(
    pieces.map(({ table }) => table.onSource.name),
    (source) => stream.target.write((target) => transfer(stream, source, target, pieces)),
  );
  if (outcome !== REWRITTEN || pieces.length === 1) return [outcome];
  const outcomes: Outcome[] = [];
  for (const piece of pieces) outcomes.push(...(await copyPieces(stream, snapshot, [piece])));
  return outcomes;
}

/** The rows commit together with the record of their chunks. */
async function transfer(
  stream: Stream,
  source: pg.Client,
  target: pg.Client,
  pieces: Piece[],
): Promise<"copied"> {
  const triggers = (when: "before" | "after") =>
    pieces.map(({ table }) => disableTriggers(table)[when]).join("");
  await target.query(`${beginReceiving(stream, { durable: false })}; ${triggers("before")}`);
  const done = [];
  for (const { table, chunk } of pieces)
    done.push({ ...chunk, rows: await pipeRows(source, target, table, inRange(chunk)) });
  await target.query(`${triggers("after")} ${recordChunksSql(stream.key, done)}; commit`);
  for (const { key, rows, bytes } of done) stream.progress.addCopied(key, rows, bytes);
  return "copied";
}

/** The slot cannot advance past a round's snapshot, so a round ends while the slot is still far from its bound on WAL. */
function holdsMuchWal({ source }: Stream, bytes: bigint): boolean {
  return bytes > source.walBound / 4n;
}

/** Lets the source remove its WAL up to an LSN that the copy has durably reached. */
function releaseWal(stream: Stream, lsn: Lsn): Promise<void> {
  return stream.source.use(async (client) => {
    const [slot] = await readSlots(client, stream.slot);
    if (slot && !slot.lost && holdsMuchWal(stream, BigInt(slot.retainedBytes)))
      await advanceSlot(client, stream.slot, lsn, stream.source.guard);
  });
}

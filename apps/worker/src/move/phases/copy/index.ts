import { type Lsn, readFingerprint } from "@reshard/postgres";
import { sum } from "@reshard/units";
import { bundles, goesAlone } from "../../bundles.ts";
import { readReceiver } from "../../receiver.ts";
import { Lanes } from "../../runtime/lanes.ts";
import type { Stream } from "../../runtime/stream.ts";
import { type Shape, schemaChanged } from "../../shape.ts";
import { OUT_OF_TIME, type Snapshot, snapshotSource, snapshotTooShort } from "../../stream/snapshot.ts";
import { depthOf, parentsFirst } from "../../table.ts";
import { copyPieces } from "./pieces.ts";
import {
  chunkBytes,
  type DoneChunk,
  type Piece,
  planChunks,
  readChunks,
  readSizes,
  takeBytes,
} from "./plan.ts";
import { gaps } from "./ranges.ts";
import { refresh } from "./refresh.ts";
import { holdsMuchWal, releaseWal } from "./wal.ts";

/**
 * Copies the chunks that the target lacks. Each round has a snapshot of its own, and first brings the
 * finished chunks up to it, so the copy is always a part of one snapshot.
 */
export async function copy(stream: Stream, shape: Shape): Promise<void> {
  for (let round = 0; ; round++) {
    const [done, { needsRefresh }] = await Promise.all([readChunks(stream), readReceiver(stream)]);
    if (!needsRefresh && shape.tables.every((table) => gaps(done.get(table.id) ?? []).length === 0)) {
      if (stream.kind === "forward" && !stream.progress.tables) showProgress(stream, shape, done, []);
      return;
    }
    if (round === 0) await stream.enter("copy");
    if (round === 0 && stream.move.state === "ready") await stream.lease.setState("running");
    await copyRound(stream, shape, done);
  }
}

async function copyRound(stream: Stream, shape: Shape, before: Map<string, DoneChunk[]>): Promise<void> {
  using snapshot = await snapshotSource(stream);
  const sizes = await snapshot.read(async (client) => {
    if ((await readFingerprint(client, shape.subject)) !== shape.fingerprint) throw schemaChanged();
    return readSizes(client, shape.tables);
  });
  if (sizes === OUT_OF_TIME) throw snapshotTooShort("Reading the tables' sizes");
  const done = await refresh(stream, shape, snapshot, before, sizes);
  await releaseWal(stream, snapshot.position);

  const targetBytes = chunkBytes([...sizes.values()], stream.move.options.connections);
  const work = parentsFirst(shape.tables).flatMap((table) => {
    const size = sizes.get(table.oid);
    if (!size) return [];
    return planChunks(table, size, done.get(table.id) ?? [], targetBytes).map((chunk) => ({
      table,
      size,
      chunk,
    }));
  });
  showProgress(stream, shape, done, work);
  // A row is copied only after its parent, as nothing else on the target tells whose it is.
  const outcomes: unknown[] = [];
  for (const level of Map.groupBy(work, ({ table }) => depthOf(table)).values()) {
    const whole = await copyLevel(stream, snapshot, level, outcomes);
    if (outcomes.length > 0 && outcomes.every((outcome) => outcome === OUT_OF_TIME))
      throw snapshotTooShort("Copying one chunk");
    if (!whole || outcomes.some((outcome) => outcome !== undefined)) return;
  }
}

/** False if the round ended before every chunk had its turn. Unless a brake holds it, a round's first always has. */
async function copyLevel(
  stream: Stream,
  snapshot: Snapshot & { position: Lsn },
  level: Piece[],
  outcomes: unknown[],
): Promise<boolean> {
  const { source, target, attempt } = stream;
  using lanes = new Lanes(stream);
  const isOver = () =>
    snapshot.isAging || holdsMuchWal(stream, attempt.brakes.headOf(source) - snapshot.position);
  const giveUp = () => isOver() || lanes.hasFailed;
  let begun = outcomes.length > 0;

  for (let rest of bundles(level, ({ table, size }) => (goesAlone(table) ? Infinity : size.bytes))) {
    for (; rest.length > 0; begun = true) {
      await lanes.vacancy();
      const wanted = sum(rest, ({ chunk }) => chunk.bytes);
      const bytes =
        begun && isOver() ? null : await attempt.brakes.admit({ source, target, bytes: wanted, giveUp });
      if (bytes === null) return lanes.finish().then(() => false);
      const [now, later] = takeBytes(rest, bytes);
      if (later[0] && now.length + later.length > rest.length) stream.progress.addChunk(later[0].chunk.key);
      lanes.add(copyPieces(stream, snapshot, now).then((ends) => outcomes.push(...ends)));
      rest = later;
    }
  }
  await lanes.finish();
  return true;
}

function showProgress(stream: Stream, shape: Shape, done: Map<string, DoneChunk[]>, work: Piece[]): void {
  const left = Map.groupBy(work, ({ chunk }) => chunk.key);
  stream.progress.tables = new Map(
    shape.tables.map(({ id, label }) => {
      const [finished, coming] = [done.get(id) ?? [], left.get(id) ?? []];
      const bytes = sum(finished, (chunk) => chunk.bytes);
      const totalBytes = bytes + sum(coming, ({ chunk }) => chunk.bytes);
      const rows = sum(finished, (chunk) => chunk.rows);
      return [id, { table: label, rows, bytes, totalBytes, chunksLeft: coming.length }];
    }),
  );
}

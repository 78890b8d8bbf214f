import { parseLsn } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { startTableOver } from "../copy/refresh.ts";
import { Collision, Restart, RetryableError } from "../errors.ts";
import { invalidateTables, readCopyState, setState } from "../records.ts";
import { confirmSchema, type PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { every } from "../time.ts";
import { StreamReader } from "../wal/reader.ts";
import { streamsInBinary } from "../wal/relations.ts";
import { Applier } from "./applier.ts";
import { ApplySession, Divergence, NeedsRefresh } from "./session.ts";

/** Near enough that verify will not hold its snapshot for long while the stream gets there. */
const CAUGHT_UP_MS = 1000;
const LAG_EVERY_MS = 500;

/** Starts the stream, and returns once the target is nearly current. The applier runs on until the stream ends. */
export async function catchUp(stream: Stream, prepared: PreparedTables): Promise<Applier> {
  const { target, source, progress, signal } = stream;
  const binary = streamsInBinary(prepared.tables);
  // A shard without tables has had no snapshot, and LSN 0 means wherever the slot is.
  const [reader, client] = await Promise.all([
    Promise.all([readCopyState(stream), stream.enter("catch-up")]).then(
      ([{ position }]) => new StreamReader(stream, position ?? 0n, binary, { acknowledges: true }),
    ),
    target.openWriter("apply", { pipeline: true }),
    prepared.copied?.(),
  ]);
  signal.addEventListener("abort", () => target.close(client));
  const applier = new Applier(stream, prepared.tables, reader, new ApplySession(stream, client, binary));
  const planRecovery = async (error: unknown) => {
    if (signal.aborted) throw error;
    // The applier's transaction may hold locks that the statements below need.
    target.close(client);
    if (error instanceof Divergence) return startDivergedTableOver(stream, prepared, error);
    if (!(error instanceof NeedsRefresh || error instanceof Collision)) return startTableOver(stream, error);
    // Reading on from the slot would meet a colliding row again before it got to the change that corrects it.
    await setState(stream, { needsRefresh: true });
    if (error instanceof Collision) throw error;
    if (!stream.isOutOfRetries("refreshing")) throw new Restart(error.message);
    throw new ReshardError("refreshing", `The copy keeps having to be refreshed: ${error.message}.`);
  };
  stream.background(
    applier
      .run()
      .catch(planRecovery)
      .catch((error) => applier.fail(error)),
  );

  const measureLag = async () => {
    const [head] = await source.rows<{ lsn: string }>("select pg_current_wal_lsn() as lsn");
    const lagBytes = Math.max(0, Number(parseLsn(head?.lsn ?? "0/0") - applier.lsn));
    if (!signal.aborted) progress.stream = { lagBytes, lsn: Number(applier.lsn) };
  };
  stream.background(every(LAG_EVERY_MS, signal, measureLag));
  while ((await applier.drain()) > CAUGHT_UP_MS) progress.waitFor("stream", "the stream to catch up");
  progress.waitFor("stream", null);
  await measureLag();
  return applier;
}

async function startDivergedTableOver(
  stream: Stream,
  prepared: PreparedTables,
  { table, keys }: Divergence,
): Promise<never> {
  await confirmSchema(stream.source, prepared);
  await stream.reportMismatches([{ table: table.label, rows: keys.length, keys }]);
  await invalidateTables(stream, [table.id]);
  const message = `The stream met rows of ${table.label} on ${stream.target.name} that differ from ${stream.source.name}'s, so the table is copied again.`;
  throw new RetryableError(
    "copy-diverged",
    message,
    `Find out what writes to the copy on ${stream.target.name}, then resume.`,
  );
}

import { readFingerprint } from "@reshard/postgres";
import { schemaChanged } from "../errors.ts";
import { readCopyState } from "../records.ts";
import { confirmSchema, type Fingerprint, type PreparedTables, type SourceTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { every, sleep } from "../time.ts";
import { define, dump } from "./define.ts";
import { reuse } from "./reuse.ts";
import { ensureSlot, watchSlot } from "./slot.ts";

const SCHEMA_POLL_MS = 500;
/** Reading a big schema's fingerprint takes at most this share of one connection's time. */
const DUTY = 0.05;

/** What `prepare` asks of its caller, in the order in which it asks. */
interface Preparation<Tables extends SourceTables> {
  /** Reads the source's tables, and refuses what cannot be streamed. Asked before they are armed, and again after. */
  readTables(): Promise<Tables>;
  /** The tables are armed. The work that it returns runs beside the dump of their definition, the longest step. */
  armed(fingerprint: string): Promise<unknown>;
  /** A node has failed over, and a new slot is about to be made. */
  afterFailover(): Promise<unknown>;
  /** The target's tables are about to be made, changed or dropped. */
  beforeTargetChanges(): Promise<unknown>;
}

/**
 * Arms and publishes the source's tables, makes the slot, and makes or empties each table on the target that has
 * no valid rows. From then on, DDL on the source or the loss of the slot ends the attempt.
 */
export async function prepare<Tables extends SourceTables>(
  stream: Stream,
  caller: Preparation<Tables>,
): Promise<Tables & PreparedTables> {
  const { source, slot } = stream;
  const [unarmed] = await Promise.all([
    caller.readTables(),
    source.supervisor.record(source.name, { publication: slot, slot }),
  ]);
  await unarmed.arm();
  const [fingerprint, { builtFor }] = await Promise.all([
    source.use((client) => readFingerprint(client, unarmed.subject)),
    readCopyState(stream),
  ]);
  const [tables, dumped] = await Promise.all([
    caller.readTables(),
    unarmed.builder && builtFor !== fingerprint ? dump(stream, unarmed.subject) : null,
    ensureSlot(stream, caller.afterFailover),
    caller.armed(fingerprint),
  ]);
  if (!tables.isArmed) throw schemaChanged();

  const original = { ...tables, fingerprint };
  const remaining = await (tables.builder
    ? define(stream, original, tables.builder, dumped, caller.beforeTargetChanges)
    : reuse(stream, original));
  await tables.builder?.defined?.();
  watchSchema(stream, original);
  watchSlot(stream, source, slot);
  return { ...original, ...remaining };
}

function watchSchema(stream: Stream, expected: Fingerprint): void {
  stream.background(
    every(SCHEMA_POLL_MS, stream.signal, async () => {
      const started = performance.now();
      await confirmSchema(stream.source, expected);
      await sleep((performance.now() - started) / DUTY, stream.signal);
    }),
  );
}

import { emitMarker, forgetMoveSql, readKeptProofs, recordProofsSql, sumProofs } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import { sum } from "@reshard/units";
import pMap from "p-map";
import type { Applier } from "../apply/applier.ts";
import { readSizes } from "../copy/plan.ts";
import { RetryableError } from "../errors.ts";
import { compareDefinitions } from "../prepare/define.ts";
import { beginReceiving } from "../records.ts";
import { copyRows, deleteRows } from "../rows/transfer.ts";
import { OUT_OF_TIME, REWRITTEN, snapshotSource, snapshotTarget, snapshotTooShort } from "../snapshot.ts";
import { confirmSchema, type PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { bundles, depthOf, type MovingTable, needsOwnTransaction } from "../table.ts";
import { type BadRows, compare, findAgreeing, halve, type Part } from "./compare.ts";

const MAX_REPAIRS = 3;
const MAX_HALVINGS = 12;
/** If verifying all tables took less than this, each attempt verifies them again. Otherwise its result is kept. */
const CHEAP_PROOF_MS = 10_000;

/** A part of a table that was found equal on both nodes, and how long that took. */
interface Proof {
  table: MovingTable;
  rows: number;
  ms: number;
}

interface Task extends Part {
  /** Rows to copy again before the part is compared. */
  badRows?: BadRows;
  repairs: number;
}

/**
 * Proves that the copies are equal, table by table, in as many rounds as the snapshots' age limit needs.
 * Returns how many tables and rows are proved, and the LSN that the target has reached.
 */
export async function verify(stream: Stream, prepared: PreparedTables, applier: Applier) {
  const [unproved, sameEncoding] = await Promise.all([
    findUnproved(stream, prepared),
    haveSameEncoding(stream),
    stream.enter("verify"),
  ]);
  let tasks: Task[] = unproved.map((table) => ({ table, condition: "true", depth: 0, repairs: 0 }));
  let proofs: Proof[] = [];
  while (tasks.length > 0) {
    tasks = await verifyRound(stream, prepared, applier, tasks, proofs, sameEncoding);
    proofs = await recordFinished(stream, proofs, tasks);
  }
  if (prepared.builder) await compareDefinitions(stream, prepared);
  const { lsn } = applier;
  return { ...(await stream.target.use((client) => sumProofs(client, stream.key))), lsn };
}

async function findUnproved({ key, target }: Stream, prepared: PreparedTables): Promise<MovingTable[]> {
  // A copy that is found without its fence may have been written to, so nothing proved of it counts.
  await prepared.fenceTarget(() => target.change(forgetMoveSql(key, ["proofs"])));
  const proved = await target.use((client) => readKeptProofs(client, target.guard, key, CHEAP_PROOF_MS));
  return prepared.tables.filter((table) => !proved.has(table.id));
}

/** Records on the target the tables of which no task is left, and returns the proofs of the others' parts. */
async function recordFinished({ key, target }: Stream, proofs: Proof[], left: Task[]): Promise<Proof[]> {
  const unfinished = new Set(left.map((task) => task.table));
  const finished = proofs.filter(({ table }) => !unfinished.has(table));
  const totals = [...Map.groupBy(finished, ({ table }) => table.id)].map(([id, parts]) => ({
    key: id,
    rows: sum(parts, (part) => part.rows),
    ms: sum(parts, (part) => part.ms),
  }));
  if (totals.length > 0) await target.change(recordProofsSql(key, totals));
  return proofs.filter(({ table }) => unfinished.has(table));
}

/**
 * Stops the applier at the LSN of a new snapshot of the source, repairs what the last round found, and takes a
 * snapshot of the target. Then the applier goes on while the two are compared. Adds to `proofs`, and returns
 * what is left for the next round.
 */
async function verifyRound(
  stream: Stream,
  prepared: PreparedTables,
  applier: Applier,
  tasks: Task[],
  proofs: Proof[],
  sameEncoding: boolean,
) {
  const { connections } = stream.limits;
  const held = applier.drain().then(() => applier.holdAt(0n));
  const [snapshot, holder, sizes] = await Promise.all([
    snapshotSource(stream.source, held),
    stream.target.open("snapshot"),
    stream.source.use((client) => readSizes(client, prepared.tables)),
  ]);
  using onSource = snapshot;
  await stopAt(stream, applier, onSource.lsn);
  for (const { table, badRows } of tasks.toSorted((a, b) => depthOf(a.table) - depthOf(b.table))) {
    if (!badRows) continue;
    await onSource.read(`Repairing ${table.label}`, (source) =>
      stream.target.write(async (target) => {
        await target.query(beginReceiving(stream));
        await deleteRows(target, table, [`${badRows.condition} and ${table.scope?.guard("t") ?? "true"}`]);
        await copyRows(source, target, table, [badRows.condition]);
        await target.query("commit");
      }),
    );
  }
  using onTarget = await snapshotTarget(stream.target, holder);
  applier.holdAt(null);

  const views = { source: onSource, target: onTarget, sameEncoding };
  const verifyTask = async ({ badRows: _, ...task }: Task, turn: number): Promise<Task[]> => {
    if (turn >= connections && onSource.isAging) return [task];
    const started = performance.now();
    const outcome = await compare(views, task);
    if (outcome === REWRITTEN) return [task];
    if (outcome === OUT_OF_TIME) {
      if (task.depth === MAX_HALVINGS) throw snapshotTooShort(`Verifying a part of ${task.table.label}`);
      const halves = await stream.source.use((client) => halve(client, task, sameEncoding));
      return halves.map((half) => ({ ...task, ...half }));
    }
    if (outcome.badRows) return [{ ...task, badRows: outcome.badRows, repairs: task.repairs + 1 }];
    proofs.push({ table: task.table, rows: outcome.rows, ms: performance.now() - started });
    return [];
  };
  const verifyBundle = async (bundle: Task[], turn: number): Promise<Task[]> => {
    const started = performance.now();
    const agreeing =
      bundle.length > 1 && !onSource.isAging ? await findAgreeing(views, bundle) : new Map<Part, number>();
    for (const [{ table }, rows] of agreeing)
      proofs.push({ table, rows, ms: (performance.now() - started) / bundle.length });
    const unproved = bundle.filter((task) => !agreeing.has(task));
    return (await pMap(unproved, (task) => verifyTask(task, turn), { concurrency: 1 })).flat();
  };
  const work = bundles(tasks, ({ table }) =>
    needsOwnTransaction(table) ? Infinity : (sizes.get(table.oid)?.bytes ?? 0),
  );
  const left = (await pMap(work, verifyBundle, { concurrency: connections })).flat();
  await reportBadRows(stream, prepared, left);
  return left;
}

async function stopAt(stream: Stream, applier: Applier, lsn: Lsn): Promise<void> {
  applier.holdAt(lsn);
  // On a quiet server nothing else would tell the stream that it has passed the LSN.
  await Promise.all([stream.source.use(emitMarker), applier.reach(lsn)]);
}

async function reportBadRows(stream: Stream, prepared: PreparedTables, tasks: Task[]): Promise<void> {
  const mismatches = tasks.flatMap((task) => task.badRows?.mismatch ?? []);
  if (mismatches.length === 0) return;
  await confirmSchema(stream.source, prepared);
  await stream.reportMismatches(mismatches);
  const unrepaired = tasks.find((task) => task.repairs > MAX_REPAIRS);
  if (!unrepaired) return;
  const message = `${unrepaired.table.label} still differs on ${stream.target.name} after ${MAX_REPAIRS} repairs.`;
  throw new RetryableError("verify-failed", message);
}

async function haveSameEncoding({ source, target }: Stream): Promise<boolean> {
  const show = "select current_setting('server_encoding') as name";
  const [[one], [other]] = await Promise.all([
    source.rows<{ name: string }>(show),
    target.rows<{ name: string }>(show),
  ]);
  return one?.name === other?.name;
}

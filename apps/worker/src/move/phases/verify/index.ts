import { emitMarker } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import pMap from "p-map";
import { bundles, goesAlone } from "../../bundles.ts";
import { beginReceiving } from "../../receiver.ts";
import { copyRows, deleteRows } from "../../rows/replace.ts";
import { Setback } from "../../runtime/faults.ts";
import type { Stream } from "../../runtime/stream.ts";
import { confirmShape, type Shape } from "../../shape.ts";
import {
  OUT_OF_TIME,
  REWRITTEN,
  snapshotSource,
  snapshotTarget,
  snapshotTooShort,
} from "../../stream/snapshot.ts";
import { depthOf } from "../../table.ts";
import type { Applier } from "../catch-up/applier.ts";
import { readSizes } from "../copy/plan.ts";
import { compare, type Flaw, findAgreeing } from "./compare.ts";
import { compareDefinitions } from "./definition.ts";
import { halve, type Part } from "./parts.ts";
import { Proofs } from "./proofs.ts";
import { reportAgreement, reportMismatches } from "./report.ts";

const MAX_REPAIRS = 3;
const MAX_HALVINGS = 12;

interface Task extends Part {
  /** Rows to copy again before the part is compared. */
  flaw?: Flaw;
  repairs: number;
}

/** Proves that the copies are equal, table by table, in as many rounds as the snapshots' age limit needs. */
export async function verify(stream: Stream, shape: Shape, applier: Applier): Promise<void> {
  const [proofs, sameEncoding] = await Promise.all([
    Proofs.open(stream, shape),
    haveSameEncoding(stream),
    stream.enter("verify"),
  ]);
  let tasks: Task[] = proofs.unproved.map((table) => ({ table, condition: "true", depth: 0, repairs: 0 }));
  while (tasks.length > 0) {
    tasks = await verifyRound(stream, shape, applier, tasks, proofs, sameEncoding);
    await proofs.recordAllBut(new Set(tasks.map((task) => task.table)));
  }
  if (shape.builder) await compareDefinitions(stream, shape);
  await reportAgreement(stream, applier.position);
}

/** Returns what is left for the next round. */
async function verifyRound(
  stream: Stream,
  shape: Shape,
  applier: Applier,
  tasks: Task[],
  proofs: Proofs,
  sameEncoding: boolean,
) {
  const { connections } = stream.move.options;
  const held = applier.drain().then(() => applier.holdAt(0n));
  const [snapshot, holder, sizes] = await Promise.all([
    snapshotSource(stream, held),
    stream.target.open("snapshot"),
    stream.source.use((client) => readSizes(client, shape.tables)),
  ]);
  using ours = snapshot;
  await stopAt(stream, applier, ours.position);
  for (const { table, flaw } of tasks.toSorted((a, b) => depthOf(a.table) - depthOf(b.table))) {
    if (!flaw) continue;
    const repaired = await ours.read((source) =>
      stream.target.write(async (target) => {
        await target.query(beginReceiving(stream));
        await deleteRows(target, table, [`${flaw.condition} and ${table.scope?.guard("t") ?? "true"}`]);
        await copyRows(source, target, table, [flaw.condition]);
        await target.query("commit");
      }),
    );
    if (repaired === OUT_OF_TIME) throw snapshotTooShort(`Repairing ${table.label}`);
  }
  using theirs = await snapshotTarget(stream, holder);
  applier.holdAt(null);

  const views = { source: ours, target: theirs, sameEncoding };
  const settle = async ({ flaw: _, ...task }: Task, turn: number): Promise<Task[]> => {
    if (turn >= connections && ours.isAging) return [task];
    const started = performance.now();
    const outcome = await compare(views, task);
    if (outcome === REWRITTEN) return [task];
    if (outcome === OUT_OF_TIME) {
      if (task.depth === MAX_HALVINGS) throw snapshotTooShort(`Verifying a part of ${task.table.label}`);
      const halves = await stream.source.use((client) => halve(client, task, sameEncoding));
      return halves.map((half) => ({ ...task, ...half }));
    }
    if (outcome.flaw) return [{ ...task, flaw: outcome.flaw, repairs: task.repairs + 1 }];
    proofs.add(task.table, outcome.rows, performance.now() - started);
    return [];
  };
  const settleBundle = async (bundle: Task[], turn: number): Promise<Task[]> => {
    const started = performance.now();
    const agreeing =
      bundle.length > 1 && !ours.isAging ? await findAgreeing(views, bundle) : new Map<Part, number>();
    for (const [{ table }, rows] of agreeing)
      proofs.add(table, rows, (performance.now() - started) / bundle.length);
    const doubtful = bundle.filter((task) => !agreeing.has(task));
    return (await pMap(doubtful, (task) => settle(task, turn), { concurrency: 1 })).flat();
  };
  const work = bundles(tasks, ({ table }) =>
    goesAlone(table) ? Infinity : (sizes.get(table.oid)?.bytes ?? 0),
  );
  const left = (await pMap(work, settleBundle, { concurrency: connections })).flat();
  await reportFlaws(stream, shape, left);
  return left;
}

async function stopAt(stream: Stream, applier: Applier, position: Lsn): Promise<void> {
  applier.holdAt(position);
  // On a quiet server nothing else would tell the stream that it has passed the position.
  await Promise.all([stream.source.use(emitMarker), applier.reach(position)]);
}

async function reportFlaws(stream: Stream, shape: Shape, tasks: Task[]): Promise<void> {
  const mismatches = tasks.flatMap((task) => task.flaw?.mismatch ?? []);
  if (mismatches.length === 0) return;
  await confirmShape(stream, shape);
  await reportMismatches(stream, mismatches);
  const stubborn = tasks.find((task) => task.repairs > MAX_REPAIRS);
  if (!stubborn) return;
  const message = `${stubborn.table.label} still differs on ${stream.target.name} after ${MAX_REPAIRS} repairs.`;
  const hint =
    "Look at the rows in verification.mismatches. A generated column may compute differently there.";
  throw new Setback("verify-failed", message, hint);
}

async function haveSameEncoding({ source, target }: Stream): Promise<boolean> {
  const show = "select current_setting('server_encoding') as name";
  const [[one], [other]] = await Promise.all([
    source.rows<{ name: string }>(show),
    target.rows<{ name: string }>(show),
  ]);
  return one?.name === other?.name;
}

import { emitMarker, type Lsn, literal } from "@reshard/postgres";
import pMap from "p-map";
import { beginReceiving } from "../../receiver.ts";
import { copyRows, deleteRows } from "../../rows/replace.ts";
import { Setback } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import { confirmShape, type Shape } from "../../shape.ts";
import {
  OUT_OF_TIME,
  REWRITTEN,
  snapshotGiver,
  snapshotTaker,
  snapshotTooShort,
} from "../../stream/snapshot.ts";
import { depthOf, type MovingTable } from "../../table.ts";
import type { Applier } from "../catch-up/applier.ts";
import { compare, type Flaw } from "./compare.ts";
import { compareDefinitions } from "./definition.ts";
import { halve, type Part } from "./parts.ts";
import { reportAgreement, reportMismatches } from "./report.ts";

/** A proof that took less than this is taken again whenever there is occasion. A longer one is kept. */
const CHEAP_PROOF_MS = 10_000;
const MAX_REPAIRS = 3;
const MAX_HALVINGS = 12;

interface Task extends Part {
  /** Rows to copy again before the part is compared. */
  flaw?: Flaw;
  repairs: number;
}

/** Proves that the copies are equal, table by table, in as many rounds as the snapshots' age limit needs. */
export async function verify(leg: Leg, shape: Shape, applier: Applier): Promise<void> {
  const [proved, sameEncoding] = await Promise.all([
    keptProofs(leg, shape),
    haveSameEncoding(leg),
    leg.enter("verify"),
  ]);
  const unproved = shape.tables.filter((table) => !proved.has(table.id));
  const tallies = new Map(unproved.map((table) => [table, { rows: 0, ms: 0 }]));
  let tasks: Task[] = unproved.map((table) => ({ table, condition: "true", depth: 0, repairs: 0 }));
  while (tasks.length > 0) {
    tasks = await verifyRound(leg, shape, applier, tasks, tallies, sameEncoding);
    await recordProofs(leg, tallies, new Set(tasks.map((task) => task.table)));
  }
  if (shape.builder) await compareDefinitions(leg, shape);
  await reportAgreement(leg, applier.position);
}

type Tallies = Map<MovingTable, { rows: number; ms: number }>;

/** Returns what is left for the next round. */
async function verifyRound(
  leg: Leg,
  shape: Shape,
  applier: Applier,
  tasks: Task[],
  tallies: Tallies,
  sameEncoding: boolean,
) {
  const { connections } = leg.move.options;
  await applier.drain();
  applier.holdAt(0n);
  using giver = await snapshotGiver(leg);
  await stopAt(leg, applier, giver.position);
  for (const { table, flaw } of tasks.toSorted((a, b) => depthOf(a.table) - depthOf(b.table))) {
    if (!flaw) continue;
    const repaired = await giver.read((source) =>
      leg.taker.write(async (target) => {
        await target.query(beginReceiving(leg));
        await deleteRows(target, table, [`${flaw.condition} and ${table.scope?.guard("t") ?? "true"}`]);
        await copyRows(source, target, table, [flaw.condition]);
        await target.query("commit");
      }),
    );
    if (repaired === OUT_OF_TIME) throw snapshotTooShort(`Repairing ${table.label}`);
  }
  using taker = await snapshotTaker(leg);
  applier.holdAt(null);

  const settle = async ({ flaw: _, ...task }: Task, turn: number): Promise<Task[]> => {
    if (turn >= connections && giver.isAging) return [task];
    const started = performance.now();
    const outcome = await compare({ giver, taker, sameEncoding }, task);
    if (outcome === REWRITTEN) return [task];
    if (outcome === OUT_OF_TIME) {
      if (task.depth === MAX_HALVINGS) throw snapshotTooShort(`Verifying a part of ${task.table.label}`);
      const halves = await leg.giver.use((client) => halve(client, task, sameEncoding));
      return halves.map((half) => ({ ...task, ...half }));
    }
    if (outcome.flaw) return [{ ...task, flaw: outcome.flaw, repairs: task.repairs + 1 }];
    const tally = tallies.get(task.table) ?? { rows: 0, ms: 0 };
    tallies.set(task.table, { rows: tally.rows + outcome.rows, ms: tally.ms + performance.now() - started });
    return [];
  };
  const left = (await pMap(tasks, settle, { concurrency: connections })).flat();
  await reportFlaws(leg, shape, left);
  return left;
}

async function stopAt(leg: Leg, applier: Applier, position: Lsn): Promise<void> {
  applier.holdAt(position);
  // On a quiet server nothing else would tell the stream that it has passed the position.
  await Promise.all([leg.giver.use(emitMarker), applier.reach(position)]);
}

async function reportFlaws(leg: Leg, shape: Shape, tasks: Task[]): Promise<void> {
  const mismatches = tasks.flatMap((task) => task.flaw?.mismatch ?? []);
  if (mismatches.length === 0) return;
  await confirmShape(leg, shape);
  await reportMismatches(leg, mismatches);
  const stubborn = tasks.find((task) => task.repairs > MAX_REPAIRS);
  if (!stubborn) return;
  const message = `${stubborn.table.label} still differs on ${leg.taker.name} after ${MAX_REPAIRS} repairs.`;
  const hint =
    "Look at the rows in verification.mismatches. A generated column may compute differently there.";
  throw new Setback("verify-failed", message, hint);
}

/** A copy whose fence was found open may have been written to, so nothing proved of it counts. */
async function keptProofs(leg: Leg, shape: Shape): Promise<Set<string>> {
  const own = `reshard.proofs where move = ${leg.id}`;
  await shape.fenceTaker(() => leg.taker.change(`delete from ${own}`));
  const kept = await leg.taker.rows<{ key: string }>(
    `${leg.taker.guard};
     delete from ${own} and (select sum(took_ms) from ${own}) < ${CHEAP_PROOF_MS};
     select key from ${own}`,
  );
  return new Set(kept.map(({ key }) => key));
}

async function recordProofs(leg: Leg, tallies: Tallies, unfinished: Set<MovingTable>): Promise<void> {
  const finished = [...tallies].filter(([table]) => !unfinished.has(table));
  if (finished.length === 0) return;
  const values = finished.map(([table, { rows, ms }]) => `(${leg.id}, ${literal(table.id)}, ${rows}, ${ms})`);
  await leg.taker.change(`insert into reshard.proofs values ${values}`);
  for (const [table] of finished) tallies.delete(table);
}

async function haveSameEncoding({ giver, taker }: Leg): Promise<boolean> {
  const show = "select current_setting('server_encoding') as name";
  const [[one], [other]] = await Promise.all([
    giver.rows<{ name: string }>(show),
    taker.rows<{ name: string }>(show),
  ]);
  return one?.name === other?.name;
}

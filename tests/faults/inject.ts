import { until } from "@reshard/testkit";
import { KINDS, type Scene } from "./kinds.ts";
import { type Action, RETAINED_ACTIONS } from "./operator.ts";
import type { Rig } from "./rig.ts";
import type { Fault } from "./schedule.ts";
import type { Site } from "./site.ts";
import { aimAt, COMMIT, countWork, WORK } from "./steps.ts";

export interface Episode {
  move: { id: string; from: string; to: string };
  action: Action;
  /** How many pieces of work pass before a fault that is not aimed at a step. */
  afterWork: number;
  /** Settles when the action is over. */
  over: Promise<unknown>;
}

/** When a fault struck, and when it had been ended. */
export interface Span {
  since: number;
  until: number;
}

export function disarm({ nodes, control }: Rig): void {
  for (const { proxy } of [...Object.values(nodes), control]) proxy.disarm();
}

/** Returns the way to ask how many pieces of work it has counted. */
function arm(scene: Scene, fault: Fault, afterWork: number, strike: () => unknown): () => number {
  const { rig, source, target, moveId } = scene;
  const losesReply = fault.kind === "lost COMMIT reply";
  const step = fault.step ?? KINDS[fault.kind].point?.(moveId);
  if (step) {
    const [giver, taker] = rig.nodes[scene.giver] === source ? [source, target] : [target, source];
    const { proxy } = { giver, taker, control: rig.control }[step.on];
    aimAt(proxy, { ...step, dropReply: step.dropReply || losesReply }, strike);
    return () => 0;
  }
  const point = losesReply
    ? ({ pattern: COMMIT, when: "replied", dropReply: true } as const)
    : { pattern: WORK, when: fault.when };
  let work = 0;
  const count = () => {
    if (work++ < afterWork) return;
    disarm(rig);
    for (const { proxy } of [source, target]) aimAt(proxy, point, strike);
  };
  for (const { proxy } of [source, target]) countWork(proxy, count);
  return () => work;
}

async function readAttempt({ records }: Rig, id: string): Promise<{ attempt: number; resting: boolean }> {
  const sql = "select attempt, finished_at is not null as resting from reshard_control.moves where id = $1";
  return (await records.query(sql, [id])).rows[0];
}

/** Waits for the fault's moment, strikes, and ends the fault. Gives no span if the moment or the victim never came. */
export async function inject(
  rig: Rig,
  fault: Fault,
  { move, action, afterWork, over }: Episode,
): Promise<{ span?: Span; work: number }> {
  let attempt = 0;
  const scene: Scene = {
    rig,
    over,
    dice: fault.dice,
    moveId: move.id,
    step: fault.step,
    giver: RETAINED_ACTIONS.some((retained) => retained === action) ? move.to : move.from,
    source: rig.nodes[move.from] as Site,
    target: rig.nodes[move.to] as Site,
    site: rig.nodes[fault.site] ?? rig.control,
    lasting: fault.lasting,
    async superseded() {
      const replaced = (now: { attempt: number; resting: boolean }) => now.resting || now.attempt > attempt;
      await until(() => readAttempt(rig, move.id).then(replaced), { what: "another attempt" });
    },
  };
  async function strike() {
    disarm(rig);
    if (fault.lasting) ({ attempt } = await readAttempt(rig, move.id));
    return { since: Date.now(), mend: await KINDS[fault.kind].strike(scene) };
  }

  let struck: ReturnType<typeof strike> | undefined;
  const moment = Promise.withResolvers<void>();
  let late = false;
  const counted = arm(scene, fault, afterWork, () => {
    if (!late) struck ??= strike();
    moment.resolve();
    return struck?.catch(() => {});
  });
  await Promise.race([moment.promise, over]).finally(() => {
    late = true;
    disarm(rig);
  });
  const { since = 0, mend } = (await struck) ?? {};
  const hit = mend && (await mend()) !== false;
  return { span: hit ? { since, until: Date.now() } : undefined, work: counted() };
}

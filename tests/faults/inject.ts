import { until } from "@reshard/testkit";
import type { Host } from "./host.ts";
import { KINDS } from "./kinds.ts";
import { type Action, RETAINED_ACTIONS } from "./operator.ts";
import type { Rig } from "./rig.ts";
import type { Scene } from "./scene.ts";
import type { Fault } from "./schedule.ts";
import { aimAt, COMMIT, countWork, WORK } from "./steps.ts";

export interface Episode {
  move: { id: string; from: string; to: string };
  action: Action;
  /** How many pieces of work pass before a fault that is not aimed at a step. */
  afterWork: number;
  /** Resolves when the action is over. */
  over: Promise<unknown>;
}

/** When a fault began, and when it had been ended. */
export interface Span {
  since: number;
  until: number;
}

export function disarm({ nodes, control }: Rig): void {
  for (const { proxy } of [...Object.values(nodes), control]) proxy.disarm();
}

/** Returns the way to ask how many pieces of work it has counted. */
function arm(scene: Scene, fault: Fault, afterWork: number, begin: () => unknown): () => number {
  const { rig, from, to, moveId } = scene;
  const losesReply = fault.kind === "lost COMMIT reply";
  const step = fault.step ?? KINDS[fault.kind].point?.(moveId);
  if (step) {
    const [source, target] = rig.nodes[scene.source] === from ? [from, to] : [to, from];
    const { proxy } = { source, target, control: rig.control }[step.on];
    aimAt(proxy, { ...step, dropReply: step.dropReply || losesReply }, begin);
    return () => 0;
  }
  const point = losesReply
    ? ({ pattern: COMMIT, when: "replied", dropReply: true } as const)
    : { pattern: WORK, when: fault.when };
  let work = 0;
  const count = () => {
    if (work++ < afterWork) return;
    disarm(rig);
    for (const { proxy } of [from, to]) aimAt(proxy, point, begin);
  };
  for (const { proxy } of [from, to]) countWork(proxy, count);
  return () => work;
}

async function readAttempt({ records }: Rig, id: string): Promise<{ attempt: number; finished: boolean }> {
  const sql = "select attempt, finished_at is not null as finished from reshard_control.moves where id = $1";
  return (await records.query(sql, [id])).rows[0];
}

/** Waits for the fault's moment, injects it, and ends the fault. Gives no span if the moment or the victim never came. */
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
    source: RETAINED_ACTIONS.some((retained) => retained === action) ? move.to : move.from,
    from: rig.nodes[move.from] as Host,
    to: rig.nodes[move.to] as Host,
    host: rig.nodes[fault.host] ?? rig.control,
    untilSuperseded: fault.untilSuperseded,
    async superseded() {
      const replaced = (now: { attempt: number; finished: boolean }) => now.finished || now.attempt > attempt;
      await until(() => readAttempt(rig, move.id).then(replaced), { what: "another attempt" });
    },
  };
  async function begin() {
    disarm(rig);
    if (fault.untilSuperseded) ({ attempt } = await readAttempt(rig, move.id));
    return { since: Date.now(), heal: await KINDS[fault.kind].begin(scene) };
  }

  let injected: ReturnType<typeof begin> | undefined;
  const moment = Promise.withResolvers<void>();
  let late = false;
  const counted = arm(scene, fault, afterWork, () => {
    if (!late) injected ??= begin();
    moment.resolve();
    return injected?.catch(() => {});
  });
  await Promise.race([moment.promise, over]).finally(() => {
    late = true;
    disarm(rig);
  });
  const { since = 0, heal } = (await injected) ?? {};
  const hit = heal && (await heal()) !== false;
  return { span: hit ? { since, until: Date.now() } : undefined, work: counted() };
}

import { until } from "@reshard/testkit";
import { KINDS, type Scene } from "./kinds.ts";
import type { Rig, Site } from "./rig.ts";
import type { Fault } from "./schedule.ts";
import { aimAt, COMMIT, countWork, WORK } from "./steps.ts";

export interface Episode {
  move: { id: string; from: string; to: string };
  /** How many pieces of work the action has when nothing goes wrong. */
  usualWork: number;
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

function arm({ rig, source, target }: Scene, fault: Fault, usualWork: number, strike: () => unknown): void {
  const losesReply = fault.kind === "lost COMMIT reply";
  if (fault.aim) {
    const { step, action } = fault.aim;
    const [giver, taker] = action === "move" ? [source, target] : [target, source];
    const { proxy } = { giver, taker, control: rig.control }[step.on];
    aimAt(proxy, { ...step, dropReply: step.dropReply || losesReply }, strike);
    return;
  }
  const point = losesReply
    ? ({ pattern: COMMIT, when: "replied", dropReply: true } as const)
    : { pattern: WORK, when: fault.when };
  let left = Math.floor(fault.share * usualWork);
  const count = () => {
    if (left-- > 0) return;
    disarm(rig);
    for (const { proxy } of [source, target]) aimAt(proxy, point, strike);
  };
  for (const { proxy } of [source, target]) countWork(proxy, count);
}

async function readAttempt({ records }: Rig, id: string): Promise<{ attempt: number; resting: boolean }> {
  const sql = "select attempt, finished_at is not null as resting from reshard_control.moves where id = $1";
  return (await records.query(sql, [id])).rows[0];
}

/** Waits for the fault's moment, strikes, and ends the fault. Gives nothing if the moment or the victim never came. */
export async function inject(
  rig: Rig,
  fault: Fault,
  { move, usualWork, over }: Episode,
): Promise<Span | undefined> {
  let attempt = 0;
  const scene: Scene = {
    rig,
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
    return { since: Date.now(), mend: await KINDS[fault.kind](scene) };
  }

  let struck: ReturnType<typeof strike> | undefined;
  const moment = Promise.withResolvers<void>();
  let late = false;
  arm(scene, fault, usualWork, () => {
    if (!late) struck ??= strike();
    moment.resolve();
    return struck?.catch(() => {});
  });
  await Promise.race([moment.promise, over]).finally(() => {
    late = true;
    disarm(rig);
  });
  const { since = 0, mend } = (await struck) ?? {};
  await mend?.();
  return mend && { since, until: Date.now() };
}

import type { Dice } from "./dice.ts";
import { KINDS, type Kind } from "./kinds.ts";
import type { Step } from "./steps.ts";

export interface Fault {
  kind: Kind;
  /** For a fault that is aimed at a cutover. */
  aim?: { step: Step; action: "move" | "rollback" };
  /** For any other: how much of the action's usual work is done first, from 0 to 1. */
  share: number;
  when: "before" | "replied";
  site: "pg1" | "pg2" | "control";
  lasting: boolean;
}

const ALL_KINDS = Object.keys(KINDS) as Kind[];
const ACTIONS = ["move", "rollback"] as const;
/** Each of these costs a lease or a stall timeout. */
const LASTING_SHARE = 0.15;
const AIMED_SHARE = 0.25;

/** The first `count` of these, shuffled: each kind once, a kill at every step, a freeze at every step, and more by chance. */
export function schedule(count: number, dice: Dice, allSteps: Step[]): Fault[] {
  const make = (kind: Kind, aim?: Fault["aim"]): Fault => ({
    kind,
    aim,
    share: dice.fraction(),
    when: dice.pick(["before", "replied"]),
    site: dice.pick(["pg1", "pg2", "control"]),
    lasting: dice.fraction() < LASTING_SHARE,
  });
  // A step's two directions are a whole round apart, so that the shortest run still meets every step.
  const round = (kind: Kind, turn: number) =>
    allSteps.map((step, i) => make(kind, { step, action: ACTIONS[(i + turn) % 2] as "move" }));
  const faults = [
    ...ALL_KINDS.map((kind) => make(kind)),
    ...round("kill -9 of a worker", 0),
    ...round("SIGSTOP of a worker", 1),
    ...round("kill -9 of a worker", 1),
    ...round("SIGSTOP of a worker", 0),
  ];
  while (faults.length < count) {
    const kind = dice.pick(ALL_KINDS);
    const steps = allSteps.filter((step) => kind !== "lost COMMIT reply" || step.commits);
    const aimed = dice.fraction() < AIMED_SHARE;
    faults.push(make(kind, aimed ? { step: dice.pick(steps), action: dice.pick(ACTIONS) } : undefined));
  }
  return dice.shuffle(faults.slice(0, count));
}

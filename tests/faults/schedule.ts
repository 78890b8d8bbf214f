import type { Bank } from "@reshard/testkit";
import { Dice } from "./dice.ts";
import { KINDS, type Kind, kindsOf } from "./kinds.ts";
import type { Action } from "./operator.ts";
import { type Step, stepsOf } from "./steps.ts";

export interface Fault {
  kind: Kind;
  /** For a fault that can come only in this action. */
  action?: Action;
  /** For a fault that is aimed at a step of the action's cutover. */
  step?: Step;
  /** For any other: how much of the action's usual work is done first, from 0 to 1. */
  share: number;
  when: "before" | "replied";
  host: "pg1" | "pg2" | "control";
  untilSuperseded: boolean;
  /** For the choices that it makes as it is injected. */
  dice: Dice;
}

export interface Wish {
  count: number;
  layout: Bank["layout"];
  /** Only the kinds whose names match. */
  only?: RegExp;
}

const CUTOVERS = ["move", "rollback"] as const;
/** Each of these costs a lease or a stall timeout. */
const UNTIL_SUPERSEDED_SHARE = 0.1;
const AIMED_SHARE = 0.15;

/**
 * The first `count` of these. First, shuffled: each kind once and a kill at every step, so that a kind or a step that
 * cannot be had shows early. Then, shuffled: kills, freezes and DDL at every step in both directions, and more by weight.
 */
export function schedule({ count, layout, only = /./ }: Wish, dice: Dice): Fault[] {
  const allSteps = stepsOf(layout);
  const kinds = kindsOf(layout).filter((kind) => only.test(kind));
  if (kinds.length === 0) throw new Error(`No kind of fault in ${layout} matches ${only}`);
  const ownAction = (kind: Kind) => KINDS[kind].actions?.[layout];
  const make = (kind: Kind, aim?: Pick<Fault, "step" | "action">): Fault => ({
    kind,
    action: ownAction(kind) && dice.pick(ownAction(kind)),
    ...aim,
    share: dice.fraction(),
    when: dice.pick(["before", "replied"]),
    host: dice.pick(["pg1", "pg2", "control"]),
    untilSuperseded: dice.fraction() < UNTIL_SUPERSEDED_SHARE,
    dice: new Dice(dice.fraction()),
  });
  // A step's two directions are a whole round apart, so that the shortest run still meets every step.
  const round = (kind: Kind, turn: number) =>
    kinds.includes(kind)
      ? allSteps.map((step, i) => make(kind, { step, action: CUTOVERS[(i + turn) % 2] }))
      : [];
  const first = [...kinds.map((kind) => make(kind)), ...round("kill -9 of a worker", 0)].slice(0, count);
  const rest = [
    ...round("SIGSTOP of a worker", 1),
    ...round("DDL", 0),
    ...round("kill -9 of a worker", 1),
    ...round("SIGSTOP of a worker", 0),
    ...round("DDL", 1),
  ].slice(0, count - first.length);
  const weighted = kinds.flatMap((kind) => Array<Kind>(KINDS[kind].weight).fill(kind));
  while (first.length + rest.length < count) {
    const kind = dice.pick(weighted);
    const steps = allSteps.filter((step) => kind !== "lost COMMIT reply" || step.commits);
    const aimed = !ownAction(kind) && dice.fraction() < (KINDS[kind].aimedShare ?? AIMED_SHARE);
    rest.push(make(kind, aimed ? { step: dice.pick(steps), action: dice.pick(CUTOVERS) } : undefined));
  }
  return [...dice.shuffle(first), ...dice.shuffle(rest)];
}

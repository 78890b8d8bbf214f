import type { Dice } from "./dice.ts";
import type { Host } from "./host.ts";
import type { Rig } from "./rig.ts";
import type { Step } from "./steps.ts";

/** What a fault is told when it is injected. */
export interface Scene {
  rig: Rig;
  dice: Dice;
  moveId: string;
  /** The step of the cutover at which the fault is aimed, if any. */
  step?: Step;
  /** The move's own two nodes, which keep these names in a rollback. */
  from: Host;
  to: Host;
  /** The node that owned the shards when the action began, and so the source of its stream and its cutover. */
  source: string;
  /** For a fault that can hit any server. */
  host: Host;
  /** A freeze or a half-open socket lasts until the move has been taken again. */
  untilSuperseded: boolean;
  /** Resolves when the attempt that was running has been replaced, or the move has finished. */
  superseded(): Promise<void>;
  /** Resolves when the action is over. */
  over: Promise<unknown>;
}

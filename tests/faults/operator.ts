import { until } from "@reshard/testkit";
import { ask, insist, readMap } from "./ask.ts";
import type { Dice } from "./dice.ts";
import type { Rig } from "./rig.ts";
import { MOVING_SHARDS, PAUSE_BUDGET_MS } from "./sizes.ts";

export const FRESH_ACTIONS = ["move", "cancel", "pause"] as const;
export const RETAINED_ACTIONS = ["rollback", "cleanup", "retain"] as const;
export type Action = (typeof FRESH_ACTIONS | typeof RETAINED_ACTIONS)[number] | "rule change";

const PHASES = ["check", "prepare", "copy", "index", "catch-up", "verify", "cutover", "retain"];
const STUCK_AFTER_MS = 120_000;

interface Move {
  id: string;
  from: string;
  to: string;
  state: string;
  phase: string;
  attempt: number;
  verification: { mismatches: unknown[]; repaired: boolean } | null;
}

/** Sends the shards back and forth through the API, and asks again whenever it gets no answer. */
export class Operator {
  /** The latest move, as last seen. */
  move: Move | undefined;
  readonly #rig: Rig;
  readonly #dice: Dice;

  constructor(rig: Rig, dice: Dice) {
    this.#rig = rig;
    this.#dice = dice;
  }

  get isRetained(): boolean {
    return this.move?.state === "switched";
  }

  /** The nodes of the retained move, or else of the next one. */
  async route(): Promise<{ from: string; to: string }> {
    if (this.isRetained) return this.move as Move;
    const from = (await readMap(this.#rig.fleet)).shards[MOVING_SHARDS[0] as number].node;
    return { from, to: from === "pg1" ? "pg2" : "pg1" };
  }

  /** Sets the action going, and returns the way to see it through. */
  async begin(action: Action): Promise<() => Promise<unknown>> {
    if (action === "rule change") return () => this.#rig.rules.change(this.#dice);
    if (action === "retain") return () => this.#rig.workload.advance(20).then(() => this.#reach("switched"));
    if (action === "rollback" || action === "cleanup") {
      await this.#ask(action);
      return () => this.#reach(action === "rollback" ? "rolled-back" : "done");
    }
    const { bank, fleet, rules } = this.#rig;
    const { to } = await this.route();
    const body = { keyspace: bank.keyspace, shards: rules.moving, to, maxPauseMs: PAUSE_BUDGET_MS };
    this.move = await insist(fleet, "POST", "/moves", { body });
    const phase = this.#dice.pick(PHASES.slice(1, -1));
    return async () => {
      if (action === "move") return this.#reach("switched");
      await this.#until((move) => PHASES.indexOf(move.phase) >= PHASES.indexOf(phase));
      if (!(await this.#ask(action))) return this.#reach("switched");
      if (action === "cancel") return this.#reach("cancelled");
      await this.#reach("paused");
      await this.#ask("resume");
      return this.#reach("switched");
    };
  }

  /** Says whether the verb was accepted. Only a cutover that came first may refuse it. */
  async #ask(verb: string): Promise<boolean> {
    const { status, body } = await this.#call("POST", `/${verb}`);
    if (status >= 300 && !(body.code === "wrong-state" && ["cancel", "pause"].includes(verb)))
      throw new Error(`${verb} was refused: ${JSON.stringify(body)}`);
    return status < 300;
  }

  #reach(state: string): Promise<void> {
    return this.#until((move) => move.state === state, `the move to be ${state}`);
  }

  async #until(condition: (move: Move) => boolean, what = "the move to go on"): Promise<void> {
    const poll = async () => {
      const move: Move = (await this.#call("GET")).body;
      this.move = move;
      if (move.verification?.repaired || move.verification?.mismatches.length)
        throw new Error(`The copies differed: ${JSON.stringify(move.verification)}`);
      if (move.state === "failed") throw new Error("The move failed");
      return condition(move);
    };
    await until(poll, { what, timeoutMs: STUCK_AFTER_MS, intervalMs: 80 });
  }

  #call(method: string, suffix = "") {
    const path = `/moves/${this.move?.id}${suffix}`;
    return ask(this.#rig.fleet, method, path, { transient: ["cutover-in-doubt"] });
  }
}

import { audit, until, watchOwners } from "@reshard/testkit";
import { Dice } from "./dice.ts";
import { disarm, inject, type Span } from "./inject.ts";
import { type Action, FRESH_ACTIONS, Operator, RETAINED_ACTIONS } from "./operator.ts";
import { type Report, summarize } from "./report.ts";
import { findResidue, readGrants } from "./residue.ts";
import { type Rig, type RigOptions, startRig } from "./rig.ts";
import { type Fault, schedule } from "./schedule.ts";
import { countWork, stepsOf } from "./steps.ts";

export interface RunOptions extends RigOptions {
  count: number;
  seed: number;
  log?(line: string): void;
}

export interface Strike extends Span {
  fault: Fault;
  action: Action;
}

const FAULTS_PER_ACTION = 3;
const MAX_MISSES = 12;

class Run {
  readonly strikes: Strike[] = [];
  readonly actions: Action[] = [];
  readonly operator: Operator;
  readonly #rig: Rig;
  readonly #dice: Dice;
  readonly #grants: string[];
  readonly #pending: Fault[];
  readonly #usualWork = new Map<Action, number>();
  readonly #misses = new Map<Fault, number>();
  readonly #log: (line: string) => void;

  constructor(rig: Rig, grants: string[], { count, seed, log = () => {} }: RunOptions) {
    this.#rig = rig;
    this.#grants = grants;
    this.#dice = new Dice(seed);
    this.#pending = schedule(count, this.#dice, stepsOf(rig.bank.layout));
    this.operator = new Operator(rig, this.#dice);
    this.#log = log;
  }

  async toTheEnd(): Promise<void> {
    for (const action of ["cancel", "pause", "retain", "rollback", "move", "cleanup"] as const) {
      // A cancel that came too late leaves the move retained.
      if (action === "pause" && this.operator.isRetained) await this.#measure("cleanup");
      await this.#measure(action);
    }
    while (this.#pending.length > 0) await this.#playNext();
    if (this.operator.isRetained) await this.#measure("cleanup");
  }

  /** Runs an action with no fault, to learn how much work it has. */
  #measure(action: Action): Promise<void> {
    return this.#play(action, async (over) => {
      let work = 0;
      for (const { proxy } of Object.values(this.#rig.nodes)) countWork(proxy, () => work++);
      await over.finally(() => disarm(this.#rig));
      this.#usualWork.set(action, work);
    });
  }

  #playNext(): Promise<void> {
    const possible: readonly Action[] = this.operator.isRetained ? RETAINED_ACTIONS : FRESH_ACTIONS;
    const first = this.#pending.find(({ aim }) => !aim || possible.includes(aim.action));
    if (!first) return this.#measure(this.operator.isRetained ? "cleanup" : "move");
    const action = first.aim?.action ?? this.#dice.pick(possible);
    return this.#play(action, async (over) => {
      // An aimed fault has the action to itself, so that the gap in writes is its own.
      let fault: Fault | undefined = first;
      for (let turn = 0; fault && turn < (first.aim ? 1 : FAULTS_PER_ACTION); turn++) {
        if (!(await this.#strike(fault, action, over, turn === 0))) return;
        fault = this.#pending.find(({ aim }) => !aim);
      }
    });
  }

  async #strike(fault: Fault, action: Action, over: Promise<unknown>, isFirst: boolean): Promise<boolean> {
    const move = this.operator.move as NonNullable<Operator["move"]>;
    const label = `${fault.kind}, in a ${action}${fault.aim ? `, at: ${fault.aim.step.name}` : ""}`;
    const span = await inject(this.#rig, fault, {
      move,
      over,
      usualWork: this.#usualWork.get(action) ?? 0,
    }).catch((error) => Promise.reject(new Error(`${label}: ${error.message}`)));
    if (span) {
      this.#pending.splice(this.#pending.indexOf(fault), 1);
      this.strikes.push({ ...span, fault, action });
      this.#log(`${this.strikes.length}. ${label}`);
      if (fault.aim) this.strikes.at(-1).until = await over.then(Date.now);
    } else if (isFirst) {
      const misses = (this.#misses.get(fault) ?? 0) + 1;
      if (misses === MAX_MISSES) throw new Error(`The moment never came for: ${label}`);
      this.#misses.set(fault, misses);
      fault.share = this.#dice.fraction();
    }
    return span !== undefined;
  }

  async #play(action: Action, meanwhile: (over: Promise<unknown>) => Promise<void>): Promise<void> {
    const { bank, workload, crew, fleet } = this.#rig;
    const over = (await this.operator.begin(action))();
    over.catch(() => {});
    await meanwhile(over);
    await over;
    this.actions.push(action);
    await workload.advance(2);
    if (crew.running !== 2 || !fleet.orchestrator.running) throw new Error("A process ended by itself");
    if (this.operator.isRetained) return;
    if (bank.layout === "rows") await fleet.node("pg1").query("update bank.currencies set rate = rate + 1");
    // A dead worker's temporary slot goes only when its server has noticed.
    let residue: string[] = [];
    await until(async () => {
      residue = await findResidue(this.#rig.bank, this.#grants);
      return residue.length === 0;
    }).catch((error) => Promise.reject(new Error(`Left behind: ${residue.join(", ") || error.message}`)));
  }
}

/** Throws, with the move's events and the services' logs, when a move is stuck, differs or leaves something behind. */
export async function runFaults(options: RunOptions): Promise<Report> {
  await using rig = await startRig(options);
  await using owners = watchOwners(rig.bank);
  const started = Date.now();
  const run = new Run(rig, await readGrants(rig.bank), options);
  await run.toTheEnd().catch(async (error) => {
    const last = run.strikes
      .slice(-3)
      .map(({ fault, since }) => `${new Date(since).toISOString()} ${fault.kind}`);
    const story = await rig.fleet.describeMove(run.operator.move?.id ?? "");
    throw new Error(`Seed ${options.seed}: ${error.message}\n--- last faults\n${last.join("\n")}\n${story}`);
  });
  await Promise.all([rig.workload.stop(), owners.stop()]);
  const problems = [...(await audit(rig.bank)).problems, ...owners.problems];
  const bugs = rig.fleet.logs().match(/^.*"code":"internal".*$/gm) ?? [];
  return summarize({
    ...run,
    journal: rig.bank.journal,
    probes: owners.probes,
    problems: [...problems, ...bugs],
    ms: Date.now() - started,
  });
}

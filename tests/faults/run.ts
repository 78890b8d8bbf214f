import { until, watchOwners } from "@reshard/testkit";
import { Books } from "./books.ts";
import { Dice } from "./dice.ts";
import { describeSessions, keepEvidence } from "./evidence.ts";
import { disarm, inject, type Span } from "./inject.ts";
import { KINDS } from "./kinds.ts";
import { type Action, FRESH_ACTIONS, Operator, RETAINED_ACTIONS } from "./operator.ts";
import { GAP_KINDS, type Injection, type Report, summarize } from "./report.ts";
import { findResidue, readGrants } from "./residue.ts";
import { type Rig, type RigOptions, startRig } from "./rig.ts";
import { type Fault, schedule } from "./schedule.ts";
import { countWork } from "./steps.ts";

export interface RunOptions extends RigOptions {
  count: number;
  seed: number;
  /** Only the kinds of fault whose names match. */
  only?: RegExp;
  /** Ends the run early. What has been done is still judged. */
  signal?: AbortSignal;
  log?(line: string): void;
}

const FAULTS_PER_ACTION = 5;
/** A later fault of an action comes within this share of the usual work, and so often in the recovery from the last. */
const FOLLOW_UP_SHARE = 0.3;
const FAULTS_PER_AUDIT = 25;
const MAX_MISSES = 12;
/** Every cutover has every step. A rollback may be quicker than the aiming, but not each time. */
const MAX_STEP_MISSES = 3;

const labelOf = ({ kind, step }: Fault, action: Action) =>
  `${kind}, in a ${action}${step ? `, at: ${step.name}` : ""}`;

class Run {
  readonly injections: Injection[] = [];
  readonly actions: Action[] = [];
  /** What was done and when, to be read beside the logs. */
  readonly timeline: string[] = [];
  readonly operator: Operator;
  readonly #rig: Rig;
  readonly #dice: Dice;
  readonly #options: RunOptions;
  readonly #grants: string[];
  readonly #books: Books;
  readonly #pending: Fault[];
  readonly #usualWork = new Map<Action, number>();
  readonly #misses = new Map<Fault, number>();
  readonly #started = Date.now();

  constructor(rig: Rig, grants: string[], options: RunOptions) {
    this.#rig = rig;
    this.#grants = grants;
    this.#books = new Books(rig.bank);
    this.#options = options;
    this.#dice = new Dice(options.seed);
    this.#pending = schedule({ ...options, layout: rig.bank.layout }, this.#dice);
    this.operator = new Operator(rig, this.#dice);
  }

  /** Returns the audit's problems. The first audit that has any ends the run. */
  async toTheEnd(): Promise<string[]> {
    const { workload } = this.#rig;
    const goesOn = () => this.#pending.length > 0 && !this.#options.signal?.aborted;
    await this.#measure("move");
    for (;;) {
      const due = this.injections.length + FAULTS_PER_AUDIT;
      while (goesOn() && (this.injections.length < due || this.operator.isRetained)) await this.#playNext();
      if (this.operator.isRetained) await this.#measure("cleanup");
      await workload.stop();
      const problems = await this.#books.audit();
      this.#note(`audited: ${problems.length} problems`);
      if (problems.length > 0 || !goesOn()) return problems;
      await this.#books.startPeriod();
      await workload.restart();
    }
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

  async #playNext(): Promise<void> {
    const { isRetained } = this.operator;
    const possible: readonly Action[] = isRetained ? RETAINED_ACTIONS : FRESH_ACTIONS;
    const fits = ({ action }: Fault) =>
      !action || possible.includes(action) || (action === "rule change" && !isRetained);
    // Faults that fit any action are left for later, as they cost least when they follow another.
    const first = this.#pending.slice(0, FAULTS_PER_ACTION).find((fault) => fits(fault) && leads(fault));
    const fault = first ?? this.#pending.find(fits);
    if (!fault) return this.#measure(isRetained ? "cleanup" : "move");
    const action = fault.action ?? this.#dice.pick(possible);
    if (action === "rule change") return this.#changeRule(fault);

    const { from, to } = await this.operator.route();
    await KINDS[fault.kind].prepare?.({ from: this.#rig.nodes[from], to: this.#rig.nodes[to] });
    if (fault.kind === "DDL" && fault.step) await this.#rig.ddl.connect(isRetained ? to : from);
    await using _clients = fault.step && (await this.#rig.workload.intensify());
    await this.#play(action, async (over) => {
      if (!(await this.#inject(fault, action, over, 1))) return this.#miss(fault, action);
      // Where the gap in writes is measured, it must be this fault's own.
      if (fault.step && GAP_KINDS.includes(fault.kind))
        this.injections.at(-1).until = await over.then(Date.now);
      else await this.#followUp(action, over, FOLLOW_UP_SHARE);
    });
  }

  /** In shared tables the rule changes only between moves. Other faults hit the change itself. */
  #changeRule(fault: Fault): Promise<void> {
    return this.#play("rule change", async (over) => {
      this.#record(fault, "rule change", { since: Date.now(), until: Date.now() });
      await this.#followUp("rule change", over, 1);
    });
  }

  async #followUp(action: Action, over: Promise<unknown>, scale: number): Promise<void> {
    for (let turn = 1; turn < FAULTS_PER_ACTION; turn++) {
      const fault = this.#pending.find(
        (fault) => !leads(fault) && !(action === "rule change" && KINDS[fault.kind].needsMove),
      );
      if (!fault || !(await this.#inject(fault, action, over, scale))) return;
    }
  }

  /** Says whether the fault was injected. */
  async #inject(fault: Fault, action: Action, over: Promise<unknown>, scale: number): Promise<boolean> {
    const move = this.operator.move as NonNullable<Operator["move"]>;
    const guess = (this.#usualWork.get("move") ?? 0) * (SHARE_OF_A_MOVE[action] ?? 1);
    const afterWork = Math.floor(fault.share * scale * (this.#usualWork.get(action) ?? guess));
    this.#note(`aiming: ${labelOf(fault, action)}`);
    const { span, work } = await inject(this.#rig, fault, { move, action, over, afterWork }).catch((error) =>
      Promise.reject(new Error(`${labelOf(fault, action)}: ${error.message}`, { cause: error })),
    );
    if (span) this.#record(fault, action, span);
    // An action that ended before its first fault has shown all its work.
    else if (work > 0 && work <= afterWork && scale === 1) this.#usualWork.set(action, work);
    return span !== undefined;
  }

  #record(fault: Fault, action: Action, span: Span): void {
    this.#pending.splice(this.#pending.indexOf(fault), 1);
    const done = this.injections.push({ ...span, fault, action });
    const left = Math.round((((Date.now() - this.#started) / done) * this.#pending.length) / 1000);
    const label = `${done}/${this.#options.count} ${labelOf(fault, action)}`;
    this.#note(`ended: ${label}, which began at ${new Date(span.since).toISOString()}`);
    this.#options.log?.(`${label}${done % 10 === 0 ? `  (about ${left} s left)` : ""}`);
  }

  #miss(fault: Fault, action: Action): void {
    const { step } = fault;
    const misses = (this.#misses.get(fault) ?? 0) + 1;
    if (misses === (step ? MAX_STEP_MISSES : MAX_MISSES)) {
      const sought = step && [step.once, step.following, step.pattern].filter(Boolean).join(", then ");
      const hint = step ? `. Does the worker still send the ${step.on} this? ${sought}` : "";
      throw new Error(`In ${misses} tries the moment never came for: ${labelOf(fault, action)}${hint}`);
    }
    this.#misses.set(fault, misses);
    fault.share = this.#dice.fraction();
  }

  #note(text: string): void {
    this.timeline.push(`${new Date().toISOString()} ${text}`);
  }

  async #play(action: Action, meanwhile: (over: Promise<unknown>) => Promise<void>): Promise<void> {
    const { workload, crew, fleet, references } = this.#rig;
    {
      await using _writes = references?.trickle();
      const seeThrough = await this.operator.begin(action);
      const { id, from, to } = this.operator.move as NonNullable<Operator["move"]>;
      this.#note(`${action} begun (the latest move is ${id}, from ${from} to ${to})`);
      const over = seeThrough();
      over.catch(() => {});
      await meanwhile(over);
      await over;
      this.#note(`${action} over`);
      this.actions.push(action);
      await workload.advance(2);
    }
    if (crew.running !== 2 || !fleet.orchestrator.running) throw new Error("A process ended by itself");
    await this.#judge(action);
  }

  /** All but the bank's own writes, whose audit needs the clients to stop. */
  async #judge(action: Action): Promise<void> {
    const { bank, ddl, rules, references } = this.#rig;
    // Waiting for a new node's reference stream after every cutover would keep all faults from meeting its start.
    const followed = action === "retain" || !this.operator.isRetained ? references?.judge() : undefined;
    const problems = (await Promise.all([ddl.judge(), rules.judge(), followed ?? []])).flat();
    if (problems.length > 0) throw new Error(problems.slice(0, 20).join("\n"));
    if (this.operator.isRetained) return;
    // A dead worker's temporary slot goes only when its server has noticed.
    let residue: string[] = [];
    await until(async () => {
      residue = await findResidue(bank, this.#grants);
      return residue.length === 0;
    }).catch((error) => Promise.reject(new Error(`Left behind: ${residue.join(", ") || error.message}`)));
  }
}

/** A first guess of the work of the actions that have much less than a move. */
const SHARE_OF_A_MOVE: Partial<Record<Action, number>> = { cleanup: 0.3, retain: 0.3, "rule change": 0.1 };

/** Whether the fault must be the first of its action. */
const leads = ({ action, kind }: Fault) => action !== undefined || KINDS[kind].prepare !== undefined;

/** Throws, with the move's events and the services' logs, when a move is stuck, differs or leaves something behind. */
export async function runFaults(options: RunOptions): Promise<Report> {
  await using rig = await startRig(options);
  await using owners = watchOwners(rig.bank);
  const started = Date.now();
  const run = new Run(rig, await readGrants(rig.bank), options);
  const audited = await run.toTheEnd().catch(async (error) => {
    const parts = [
      await rig.fleet.describeMove(run.operator.move?.id ?? ""),
      await describeSessions(rig),
      `--- last faults\n${run.timeline.slice(-15).join("\n")}`,
      `--- seed ${options.seed}, after ${run.injections.length} faults. All logs are in ${await keepEvidence(rig, run.timeline)}`,
      (error.cause ?? error).stack,
    ];
    throw new Error([error.message, ...parts].join("\n"));
  });
  await owners.stop();
  const bugs = rig.fleet.logs().match(/^.*"code":"internal".*$/gm) ?? [];
  const report = summarize({
    ...run,
    rig,
    probes: owners.probes,
    problems: [...audited, ...owners.problems, ...bugs],
    ms: Date.now() - started,
  });
  if (report.problems.length > 0)
    report.problems.unshift(`All logs are in ${await keepEvidence(rig, run.timeline)}`);
  return report;
}

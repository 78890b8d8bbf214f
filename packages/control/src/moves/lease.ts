import {
  type Direction,
  type Failures,
  type FinishedState,
  type Goal,
  type HandoverLsns,
  type LedgerEntry,
  type Move,
  type MoveError,
  needsApproval,
  type Phase,
  type Progress,
  plainError,
  type State,
  type Verification,
} from "@reshard/contract";
import { and, eq, sql } from "drizzle-orm";
import type { PgUpdateSetSource } from "drizzle-orm/pg-core";
import { batches, type Database, fromNow, now } from "../database.ts";
import { Lease, noLease } from "../lease.ts";
import { ledger, moves, movingShards } from "../schema/moves.ts";
import { publishMap } from "../stores/maps.ts";
import { addEvent } from "./events.ts";
import { endedAs, type LeanRow, leanColumns, readLedger, takeable } from "./rows.ts";

const backoff = { firstMs: 100, maxMs: 5000, inDoubtMs: 250, resetAfterMs: 10_000 };

const never = new Date("9999-01-01");

const publicationsOf = ({ options }: Move) => JSON.stringify(options.publications ?? []);

type Changes = PgUpdateSetSource<typeof moves>;

interface Step {
  changes: Changes;
  event?: [kind: string, message: string, state?: State] | undefined;
}

/** The right to work on one move. Every write is refused with `deposed` once the lease is lost or has ended. */
export class MoveLease {
  readonly #lease: Lease<typeof moves, LeanRow>;
  readonly #takenAt = performance.now();
  readonly #firstGoal: Goal;
  #lsns: Changes = {};
  #counter: { failures: Failures } | undefined;
  /** The `publications` option with which the cutover phase began. */
  #publications: string | undefined;

  static async take(db: Database, id: string): Promise<MoveLease | null> {
    const lease = await Lease.take(db, {
      name: `move ${id}`,
      table: moves,
      columns: leanColumns,
      where: ({ attempt }: LeanRow) => and(eq(moves.id, id), eq(moves.attempt, attempt)),
      take: (db, lease) =>
        db
          .update(moves)
          .set({
            ...lease,
            attempt: sql`${moves.attempt} + 1`,
            state: sql`case ${moves.state} when 'queued' then 'running' else ${moves.state} end`,
          })
          .where(and(eq(moves.id, id), takeable))
          .returning(leanColumns),
    });
    if (!lease) return null;
    lease.resources.use(db.changes.on(["commands"], id, () => lease.renew()));
    // Reads whatever was commanded before it listened.
    lease.renew();
    return new MoveLease(lease);
  }

  private constructor(lease: Lease<typeof moves, LeanRow>) {
    this.#lease = lease;
    this.#firstGoal = lease.row.goal;
  }

  /** Always the latest seen. */
  get move(): Move {
    return this.#lease.row;
  }

  get lost(): AbortSignal {
    return this.#lease.lost;
  }

  /** Calls `listener` after each refresh of `move`. Returns the way to unsubscribe. */
  onChange(listener: () => void): () => void {
    this.#lease.listeners.add(listener);
    return () => this.#lease.listeners.delete(listener);
  }

  enter(phase: Phase): Promise<void> {
    return this.#step((row) => {
      if (phase === "cutover") this.#publications = publicationsOf(row);
      return row.phase === phase ? null : { changes: { phase }, event: ["phase", phase] };
    });
  }

  setState(state: "running" | "ready" | "switched"): Promise<void> {
    return this.#step((row) => {
      // The operator may have changed the goal since the worker decided to wait.
      const overtaken =
        state !== "running" && row.goal !== "move" && !(state === "ready" && row.goal === "rollback");
      return row.state === state || overtaken ? null : { changes: { state }, event: ["state", state] };
    });
  }

  async report(progress: Progress): Promise<void> {
    await this.#lease.write({ progress }, { durable: false });
  }

  event(kind: string, message: string): Promise<void> {
    return this.#lease.transaction((tx, row) => addEvent(tx, row.id, kind, message));
  }

  async recordVerification(verification: Verification, repairedNow: boolean): Promise<void> {
    await this.#lease.write({ verification, ...(repairedNow && { repaired: true, approved: false }) });
  }

  /** Shows the error on the move without stopping it. */
  async setError(error: MoveError | null): Promise<void> {
    await this.#lease.write({ error: error && plainError(error) });
  }

  readonly ledger = {
    /** Keeps an existing (node, kind, name) as it is. */
    add: (entries: LedgerEntry[]): Promise<void> =>
      this.#lease.transaction(async (tx, { id }) => {
        const rows = entries.map(({ node, kind, name, detail }) => ({ move: id, node, kind, name, detail }));
        for (const batch of batches(rows)) await tx.insert(ledger).values(batch).onConflictDoNothing();
      }),
    list: (): Promise<LedgerEntry[]> => this.#lease.transaction((tx, { id }) => readLedger(tx, id)),
    remove: ({ node, kind, name }: LedgerEntry): Promise<void> =>
      this.#lease.transaction(async (tx, { id }) => {
        await tx
          .delete(ledger)
          .where(
            and(eq(ledger.move, id), eq(ledger.node, node), eq(ledger.kind, kind), eq(ledger.name, name)),
          );
      }),
  };

  /** Sets `inDoubt`, unless the operator has asked for something else. */
  beginCutover(direction: Direction): Promise<boolean> {
    return this.#lease.transaction(async (_tx, row, update) => {
      if (row.pauseRequested || row.goal !== (direction === "forward" ? "move" : "rollback")) return false;
      if (direction === "forward" && needsApproval(row)) return false;
      if (this.#publications !== undefined && this.#publications !== publicationsOf(row)) return false;
      await update({ inDoubt: true });
      return true;
    });
  }

  /** Clears `inDoubt`. Call it only once it is certain that the cutover has not committed. */
  async endCutover(): Promise<void> {
    await this.#lease.write({ inDoubt: false });
  }

  /** Kept for `publishSwitch`, so that the new map waits for no other write. */
  noteHandover(direction: Direction, lsns: HandoverLsns | null): void {
    if (lsns) this.#lsns = direction === "forward" ? { handover: lsns } : { rollbackHandover: lsns };
  }

  publishSwitch(direction: Direction, pauseMs: number | null): Promise<void> {
    const forward = direction === "forward";
    return this.#lease.transaction(async (tx, row, update) => {
      if (Object.keys(this.#lsns).length > 0) await update(this.#lsns);
      if (forward ? row.switchedAt : row.rolledBackAt) return;
      const node = forward ? row.to : row.from;
      const shards = row.shards.map(({ id, epoch }) => ({ id, node, epoch: epoch + (forward ? 1 : 2) }));
      await publishMap(tx, row.keyspace, { reason: forward ? "cutover" : "rollback", move: row.id, shards });
      const outcome: Changes = forward
        ? {
            switchedAt: now,
            state: "switched",
            phase: "retain",
            pauseMs,
            goal: row.goal === "cancel" ? "move" : row.goal,
          }
        : {
            rolledBackAt: now,
            state: "running",
            phase: "cleanup",
            rollbackPauseMs: pauseMs,
            goal: "rollback",
          };
      await update({ ...outcome, inDoubt: false, pauseRequested: false, error: null });
      const pause = pauseMs === null ? "" : ` after a pause of ${pauseMs.toFixed(1)} ms`;
      await addEvent(tx, row.id, forward ? "switched" : "switched-back", `${node} owns the shards${pause}`);
      await addEvent(tx, row.id, "phase", forward ? "retain" : "cleanup");
    });
  }

  requestCleanup(): Promise<void> {
    return this.#step((row) =>
      row.goal === "move" && row.switchedAt
        ? {
            changes: { goal: "cleanup", state: "running" },
            event: ["retain", "the time to keep the old copy ran out"],
          }
        : null,
    );
  }

  finish(state: FinishedState): Promise<void> {
    return this.#lease.transaction(async (tx, { id }, update) => {
      await tx.delete(movingShards).where(eq(movingShards.move, id));
      await addEvent(tx, id, "state", state);
      await update(endedAs(state));
    });
  }

  /** The write that ends the lease stores the counts as they are then. */
  storeFailuresFrom(counter: { failures: Failures }): void {
    this.#counter = counter;
  }

  /** Ends the lease. The next attempt finds the stream stopped. */
  stopReverseStream(fault: MoveError): Promise<void> {
    return this.#end((row) => ({
      changes: row.goal === "move" ? { reverseStreamFault: plainError(fault) } : {},
    }));
  }

  /** Shows why the reverse stream is stopped, and leaves the move alone until `retain` runs out or the operator acts. */
  park(error: MoveError): Promise<void> {
    return this.#end(({ goal, reverseStreamFault, switchedAt, options, error: shown }) => {
      if (goal !== "move" || !reverseStreamFault) return { changes: {} };
      const notBefore = options.retainMs === null ? never : new Date(Number(switchedAt) + options.retainMs);
      return {
        changes: { error: plainError(error), notBefore },
        event: shown?.code === error.code ? undefined : [error.code, error.message],
      };
    });
  }

  /** If the operator has withdrawn the pause meanwhile, this only hands the move over. */
  suspend(): Promise<void> {
    return this.#end((row) => (row.pauseRequested ? this.#stop("paused", "paused") : { changes: {} }));
  }

  /** The fault may belong to a goal that the operator has since dropped, so a new goal gets its own attempt. */
  fail(error: MoveError): Promise<void> {
    return this.#end((row) =>
      row.goal === this.#firstGoal
        ? this.#stop("failed", `failed: ${error.code}: ${error.message}`, { error: plainError(error) })
        : this.#retry(row, error),
    );
  }

  retryLater(error: MoveError): Promise<void> {
    return this.#end((row) => this.#retry(row, error));
  }

  async release(): Promise<void> {
    await this.#end(() => ({ changes: {} })).catch(() => {});
    this.#lease[Symbol.dispose]();
  }

  /** A move that is in doubt stays runnable when stopped, so it gets a delay too. */
  #stop(state: "paused" | "failed", message: string, changes: Changes = {}): Step {
    const notBefore = sql`case when ${moves.inDoubt} then ${fromNow(backoff.inDoubtMs)} end`;
    return { changes: { ...changes, state, notBefore }, event: ["state", message, state] };
  }

  #retry(row: LeanRow, error: MoveError): Step {
    const retries = performance.now() - this.#takenAt > backoff.resetAfterMs ? 0 : row.retries;
    const delay = Math.min(backoff.firstMs * 2 ** retries, row.inDoubt ? backoff.inDoubtMs : backoff.maxMs);
    // A long outage would otherwise fill the events with one message.
    const repeated = retries > 0 && row.error?.message === error.message;
    return {
      changes: { error: plainError(error), retries: retries + 1, notBefore: fromNow(delay) },
      event: repeated ? undefined : ["retry", `${error.code}: ${error.message}`],
    };
  }

  async #end(decide: (row: LeanRow) => Step): Promise<void> {
    await this.#step((row) => {
      const { changes, event } = decide(row);
      // A new goal starts with no failures.
      const counts =
        row.goal === this.#firstGoal && this.#counter ? { failures: this.#counter.failures } : {};
      return { changes: { notBefore: fromNow(0), ...counts, ...changes, ...noLease }, event };
    });
  }

  #step(decide: (row: LeanRow) => Step | null): Promise<void> {
    return this.#lease.transaction(async (tx, row, update) => {
      const step = decide(row);
      if (!step) return;
      await update(step.changes);
      if (step.event) await addEvent(tx, row.id, ...step.event);
    });
  }
}

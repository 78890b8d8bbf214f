import { randomUUID } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import { driverError, messageOf, transientCause } from "@reshard/postgres";
import { type ErrorCode, type Finding, ReshardError } from "@reshard/shardmap";
import { and, eq, gt, isNull, not, or, sql } from "drizzle-orm";
import { notification } from "../changes.ts";
import { fromNow, Store } from "../database.ts";
import { isHeld, Lease, type Pending } from "../lease.ts";
import { operations } from "../schema/operations.ts";
import { isAlive } from "../session.ts";
import { READ_ONLY, type RequestKind, type Requests } from "./requests.ts";

/** A runner's death sends no notification, so the caller checks on it this often. */
const CHECK_EVERY_MS = 1000;
const TAKEN_WITHIN_MS = 5000;
/** Nobody takes a request over, so a lapse only fails it. A busy process gets as long as it keeps its locks. */
const LEASE_MS = 20_000;

type Failure = { message: string; stack: string | undefined } & (
  | { code: ErrorCode; hint: string; findings: Finding[] | undefined }
  | { code: string | undefined }
);
type Outcome = { result: unknown } | { failure: Failure };

export type RequestHandler = (kind: RequestKind, input: never, signal: AbortSignal) => Promise<unknown>;

const untaken = and(isNull(operations.leaseKey), isAlive(operations.caller));

/**
 * Work that a caller asks a runner for, and waits for. Each runs at most once and only while its caller lives, as it
 * may not be safe to repeat: the caller decides whether to ask again.
 */
export class Operations extends Store {
  /**
   * Set by this process's runner, which then gets the requests made here. That saves a trip through the queue, and
   * keeps slow checks out of separate workers, whose cutovers they would delay.
   */
  localRunner: { start(id: string): void; handle: RequestHandler } | undefined;

  /** Returns the handler's result or throws its error. When `signal` aborts, so does the handler's. */
  async request<Kind extends RequestKind>(
    kind: Kind,
    input: Requests[Kind]["input"],
    signal?: AbortSignal,
  ): Promise<Requests[Kind]["result"]> {
    const { session, changes, sql: db } = this.db;
    const id = randomUUID();
    const over = AbortSignal.any([session.lost, signal ?? []].flat());
    // Recording the request would be a write.
    if (this.localRunner && READ_ONLY.has(kind))
      return this.localRunner.handle(kind, input as never, over) as Promise<Requests[Kind]["result"]>;

    using watch = changes.watch(["operations"], id);
    using caller = await session.lockKey();
    await db.insert(operations).values({ id, kind, caller: caller.key, input: this.#seal(id, input) });
    if (this.localRunner) this.localRunner.start(id);
    else await db.execute(sql`select ${notification("requests", id)}`);

    do await watch.next(over, CHECK_EVERY_MS);
    while (!over.aborted && (await this.#isUnderWay(id)));
    // Deleting the row also deposes a runner that is still at work.
    const [row] = await db
      .delete(operations)
      .where(eq(operations.id, id))
      .returning({ outcome: operations.outcome });
    if (!row?.outcome) {
      over.throwIfAborted();
      const message = `The process that was to run ${kind} has stopped, or has lost the control database`;
      throw new ReshardError("interrupted", message);
    }
    const outcome = this.#open(id, row.outcome) as Outcome;
    if ("failure" in outcome) throw errorFrom(outcome.failure);
    return outcome.result as Requests[Kind]["result"];
  }

  async pending(): Promise<Pending[]> {
    const rows = await this.db.sql.select({ subject: operations.id }).from(operations).where(untaken);
    return rows.map(({ subject }) => ({ subject, held: false, inMs: 0 }));
  }

  /** Runs the request under its lease and records the outcome, unless another runner has taken it. */
  async run(id: string, handle: RequestHandler): Promise<void> {
    const mine = eq(operations.id, id);
    using lease = await Lease.take(this.db, {
      name: `operation ${id}`,
      table: operations,
      leaseMs: LEASE_MS,
      where: () => mine,
      take: (db, lease) => db.update(operations).set(lease).where(and(mine, untaken)).returning(),
    });
    if (!lease) return;
    using _deleted = this.db.changes.on(["operations"], id, () => lease.renew());
    let outcome: string;
    try {
      const { kind, input } = lease.row;
      const result = await handle(kind as RequestKind, this.#open(id, input) as never, lease.lost);
      outcome = this.#seal(id, { result });
    } catch (error) {
      outcome = this.#seal(id, { failure: failureFrom(error) });
    }
    if (!lease.lost.aborted) await lease.write({ outcome });
  }

  /** Deletes what callers that died have left. */
  async prune(): Promise<void> {
    await this.db.sql.delete(operations).where(not(isAlive(operations.caller)));
  }

  async #isUnderWay(id: string): Promise<boolean> {
    const waiting = and(isNull(operations.leaseKey), gt(operations.createdAt, fromNow(-TAKEN_WITHIN_MS)));
    const underWay = and(eq(operations.id, id), isNull(operations.outcome), or(waiting, isHeld(operations)));
    return (await this.db.sql.$count(operations, underWay)) > 0;
  }

  #seal(id: string, value: unknown): string {
    return this.db.secrets.seal(`operation ${id}`, serialize(value).toString("base64"));
  }

  #open(id: string, sealed: string): unknown {
    return deserialize(Buffer.from(this.db.secrets.open(`operation ${id}`, sealed), "base64"));
  }
}

function failureFrom(thrown: unknown): Failure {
  if (thrown instanceof ReshardError) {
    const { code, message, hint, findings, stack } = thrown;
    return { code, message, hint, findings, stack };
  }
  const { code, stack } = driverError(thrown);
  // The driver's own connection errors have no code. With this SQLSTATE they are still known for an outage.
  return {
    code: transientCause(thrown) === "connection" ? "08006" : code,
    message: messageOf(thrown),
    stack,
  };
}

function errorFrom(failure: Failure): Error {
  const { code, message, stack } = failure;
  const error =
    "hint" in failure
      ? new ReshardError(failure.code, message, failure.hint, { findings: failure.findings })
      : new Error(message);
  return Object.assign(error, { code, stack });
}

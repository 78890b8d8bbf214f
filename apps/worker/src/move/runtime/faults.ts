import type { MoveError } from "@reshard/contract";
import { isTransient, messageOf, sqlState, transientCause } from "@reshard/postgres";
import { Restart, RetryableError } from "@reshard/replication";
import { ReshardError } from "@reshard/shardmap";

/** A restart that the operator asked for, or the worker's shutdown. It does not count as a failure. */
export class RequestedRestart extends Restart {}

/** Ends the attempt of a move whose reverse stream is stopped. No other follows until something changes. */
export class Parked extends ReshardError {}

export interface Fault {
  /** `passing`: try again while it is an outage or there is progress. `doubtful`: try again a few times. `lasting`: needs the operator. */
  kind: "passing" | "doubtful" | "lasting";
  error: MoveError;
}

/** The move waits for something outside it, says what, and goes on when that is over, however long it takes. */
const OUTAGE_CODES = [
  "node-unreachable",
  "node-upgrade-blocked",
  "deposed",
  "control-unavailable",
  // A failover is under way, or needs the operator, whose remedy does not include resuming the move.
  "node-is-standby",
  "stale-primary",
  "copy-incomplete",
  // A migration has reached one node, and the other node or the layout is yet to follow.
  "tables-differ",
  "unclassified-table",
];
const PASSING_CODES = [...OUTAGE_CODES, "connection-lost", "pg-dump-interrupted", "refreshing"];

/** A server that has no free connection, WAL sender or slot is waited for too. */
export function isOutage(thrown: unknown): boolean {
  if (thrown instanceof ReshardError) return OUTAGE_CODES.includes(thrown.code);
  const cause = transientCause(thrown);
  return cause === "too-many-connections" || cause === "too-many-slots";
}

export function classify(thrown: unknown): Fault {
  if (thrown instanceof RetryableError) return { kind: "doubtful", error: thrown };
  if (thrown instanceof ReshardError) {
    return { kind: PASSING_CODES.includes(thrown.code) ? "passing" : "lasting", error: thrown };
  }
  const [state, message] = [sqlState(thrown), messageOf(thrown)];
  const fault = (kind: Fault["kind"], code: string, hint: string): Fault => ({
    kind,
    error: { code, message, hint },
  });
  if (isTransient(thrown)) {
    return fault("passing", "interrupted", "The move goes on by itself once the server answers.");
  }
  if (state === "53100")
    return fault("lasting", "disk-full", "Free some space and resume the move, or cancel it.");
  if (state === "RS003") return fault("lasting", "ownership-mismatch", "Run reshard doctor.");
  if (state === "42501")
    return fault("doubtful", "missing-privilege", "Grant it to the node's role, and resume.");
  // DDL that races a phase can cause nearly any error, and the next attempt sees the new definition.
  return state
    ? fault(
        "doubtful",
        "statement-failed",
        `PostgreSQL answered ${state}. Remove the cause and resume, or cancel.`,
      )
    : fault("doubtful", "internal", "This is a bug in reshard. Please report it with the worker's log.");
}

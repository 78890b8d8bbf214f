import { driverError, type MoveError } from "@reshard/control";
import { messageOf, sqlState } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

/** Ends an attempt so that the next can start at once. Nothing is wrong. */
export class Restart extends Error {}

/** A fault that another attempt may well get past, but that stops the move if it keeps coming back. */
export class Setback extends ReshardError {}

export interface Fault {
  /** `passing`: try again for ever. `doubtful`: try again a few times. `lasting`: needs the operator. */
  kind: "passing" | "doubtful" | "lasting";
  error: MoveError;
}

const PASSING_CODES = [
  "node-unreachable",
  "connection-lost",
  "pg-dump-interrupted",
  "deposed",
  // A failover is under way, or needs the operator, whose remedy does not include resuming the move.
  "node-is-standby",
  "stale-primary",
  "copy-incomplete",
  "refreshing",
  "control-unavailable",
  // A migration has reached one node, and the other node or the layout is yet to follow.
  "tables-differ",
  "unclassified-table",
];
/** Connections, rollbacks, shutdowns, busy locks and slots, a server out of connections, and a superseded attempt. */
const PASSING_STATES = /^(08|40|57P0|25P0[34]|55P03|55006|53300|53400|RS002)/;
const CONNECTION_FAULT = /connection|socket|timeout|ECONN|EPIPE|ETIMEDOUT|EHOST|ENET|ENOTFOUND|EAI_/i;

export function connectionLost(message: string): ReshardError {
  return new ReshardError("connection-lost", message, "The move goes on by itself once the server answers.");
}

export function classify(thrown: unknown): Fault {
  if (thrown instanceof Setback) return { kind: "doubtful", error: thrown };
  if (thrown instanceof ReshardError) {
    return { kind: PASSING_CODES.includes(thrown.code) ? "passing" : "lasting", error: thrown };
  }
  const cause = thrown instanceof Error ? driverError(thrown) : thrown;
  const [state, message] = [sqlState(cause), messageOf(cause)];
  const fault = (kind: Fault["kind"], code: string, hint: string): Fault => ({
    kind,
    error: { code, message, hint },
  });
  if (state ? PASSING_STATES.test(state) : CONNECTION_FAULT.test(message)) {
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

const MAX_STRIKES = 4;
const STRIKES_LAPSE_MS = 6 * 60 * 60 * 1000;

/** What a worker remembers of a move from one of its attempts to the next. */
export class History {
  /** The fault that keeps the reverse stream from running. */
  retentionFault: MoveError | undefined;
  /** The giver's schema as the last attempt saw it. */
  fingerprint = "";
  readonly #strikes = new Map<string, number[]>();

  /** Counts a doubtful fault, and says whether it has come too often with the schema unchanged. */
  strikesOut({ code }: Pick<MoveError, "code">): boolean {
    const key = `${code} ${this.fingerprint}`;
    const recent = (this.#strikes.get(key) ?? []).filter((at) => Date.now() - at < STRIKES_LAPSE_MS);
    this.#strikes.set(key, [...recent, Date.now()]);
    return recent.length + 1 >= MAX_STRIKES;
  }
}

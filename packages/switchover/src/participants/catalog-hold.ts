import { type Carried, checkAttempt, type MoveIdentity, moveNames, NOTHING_CARRIED } from "@reshard/node";
import { literal, messageOf, one, sqlState } from "@reshard/postgres";
import type pg from "pg";
import { NotNow, type Participant, type Pause } from "../subject.ts";

/** The code of the notice in which `reshard.hold_sequences` sends the sequences' states. */
const SEQUENCE_STATES = "RS007";
const INTERNAL_ERROR = "XX000";

/** How PostgreSQL fails the later of two transactions that change one catalog row. It has no code of its own, and is never translated. */
const isCatalogConflict = (error: unknown): boolean =>
  sqlState(error) === INTERNAL_ERROR && messageOf(error).startsWith("tuple concurrently");

/**
 * Holds the moving schemas' catalog rows and sequences across the commit point, as the gate stops neither DDL nor
 * nextval. The switchover's main transaction cannot do it: its locks end with its commit, and whoever waited for one
 * would go on with the old copy. So this is a second transaction on the source, which ends just after that one.
 */
export class CatalogHold implements Participant {
  readonly session: pg.Client;
  /** The id of its transaction in the current try. */
  xid: string | undefined;
  /** The sequences' final states are known by the commit point, and the enums' labels just after it. */
  carried: Carried = NOTHING_CARRIED;
  readonly #move: MoveIdentity;
  /** The statement that holds the sequences, which returns once the main transaction has ended. */
  #holding: Promise<Pick<Carried, "enums">> | undefined;

  constructor(move: MoveIdentity, session: pg.Client) {
    this.#move = move;
    this.session = session;
  }

  async begin(timeoutsSql: string): Promise<void> {
    const { xid } = await one<{ xid: string }>(
      this.session,
      `begin; ${checkAttempt(this.#move)}; ${timeoutsSql}; set local synchronous_commit = off;
       select reshard.hold_catalog_rows(${literal(this.#move.id)}) as xid`,
    ).catch((error) => Promise.reject(isCatalogConflict(error) ? new NotNow() : error));
    this.xid = xid;
  }

  /** Locks the sequences and reads their states. */
  async whileBlocked({ deadline }: Pause): Promise<void> {
    const { id } = this.#move;
    const states = Promise.withResolvers<string>();
    const listen = ({ code, message = "" }: { code?: string; message?: string }) =>
      code === SEQUENCE_STATES && states.resolve(message);
    this.session.on("notice", listen);
    const values = [literal(id), moveNames(id).gate, literal(deadline - performance.now())].join(", ");
    this.#holding = this.session
      .query(`select reshard.hold_sequences(${values})::text as enums; commit`)
      .then((results) => (results as never as pg.QueryResult[])[0]?.rows[0]);
    this.#holding.catch(states.reject);
    const sequences = await states.promise.finally(() => this.session.off("notice", listen));
    this.carried = { ...NOTHING_CARRIED, sequences };
  }

  /** Rejects unless the old sequences can give no value past the states that were read. */
  async afterCommit(): Promise<void> {
    if (!this.#holding) throw new Error("the sequences were not held");
    this.carried = { ...this.carried, enums: (await this.#holding).enums };
  }

  async rollBack(): Promise<void> {
    await this.#holding?.catch(() => {});
    this.#holding = undefined;
    await this.session.query("rollback");
  }
}

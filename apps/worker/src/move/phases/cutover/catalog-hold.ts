import { type Carried, checkAttempt } from "@reshard/node";
import { literal, messageOf, one, sqlState } from "@reshard/postgres";
import type pg from "pg";
import type { MoveStream } from "../../runtime/stream.ts";

/** The notice that has the sequences' states. */
const STATES = "RS007";
const INTERNAL_ERROR = "XX000";

/** How PostgreSQL fails the later of two transactions that change one catalog row. It has no code of its own, and is never translated. */
export const isCatalogConflict = (error: unknown): boolean =>
  sqlState(error) === INTERNAL_ERROR && messageOf(error).startsWith("tuple concurrently");

/**
 * Holds the moving schemas' catalog rows and sequences across the commit point, as the gate stops neither DDL nor
 * nextval. The cutover's own transaction cannot do it: its locks end with its commit, and whoever waited for one
 * would go on with the old copy. So this is a second transaction on the source, which ends just after that one.
 */
export class CatalogHold {
  readonly #stream: MoveStream;
  readonly #session: pg.Client;
  #ending: Promise<Pick<Carried, "enums">> | undefined;

  constructor(stream: MoveStream, session: pg.Client) {
    this.#stream = stream;
    this.#session = session;
  }

  /** Before the pause. `settings` bound its waits. Returns the transaction's id. */
  async holdCatalogRows(settings: string): Promise<string> {
    const { move, id } = this.#stream;
    this.#ending = undefined;
    const { xid } = await one<{ xid: string }>(
      this.#session,
      `begin; ${checkAttempt(move)}; ${settings}; set local synchronous_commit = off;
       select reshard.hold_catalog_rows(${id}) as xid`,
    );
    return xid;
  }

  /** Once the cutover has the gate. Returns the sequences' final states. */
  async holdSequences(budgetMs: number): Promise<Carried["sequences"]> {
    const { id, names } = this.#stream;
    const states = Promise.withResolvers<string>();
    const listen = ({ code, message = "" }: { code?: string; message?: string }) =>
      code === STATES && states.resolve(message);
    this.#session.on("notice", listen);
    const hold = `select reshard.hold_sequences(${id}, ${names.gate}, ${literal(budgetMs)})::text as enums; commit`;
    this.#ending = this.#session
      .query(hold)
      .then((results) => (results as never as pg.QueryResult[])[0]?.rows[0]);
    this.#ending.catch(states.reject);
    return states.promise.finally(() => this.#session.off("notice", listen));
  }

  /** After the commit point. Rejects unless the old sequences can give no value past the states that were read. */
  async finish(): Promise<Carried["enums"]> {
    if (!this.#ending) throw new Error("the sequences were not held");
    return (await this.#ending).enums;
  }

  /** Once the cutover's transaction has been rolled back. */
  async giveUp(): Promise<void> {
    await this.#ending?.catch(() => {});
    await this.#session.query("rollback");
  }
}

import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { z } from "zod";
import type { Attempt } from "../core/dispatcher.ts";
import type { Target } from "../core/locator.ts";
import { parseOrRefuse } from "../core/options.ts";
import { enterSql } from "./enter.ts";
import { lend, transactionControl } from "./lend.ts";
import { abandon, failedCommit } from "./rollback.ts";
import type { Session } from "./session.ts";

const optionsSchema = z.strictObject({
  isolation: z.enum(["read committed", "repeatable read", "serializable"]).optional(),
  readOnly: z.boolean().optional(),
});
export type TransactionOptions = z.infer<typeof optionsSchema>;

export function transactionAttempt<T>(
  use: (client: pg.ClientBase) => T,
  options: TransactionOptions = {},
): Attempt<Session, Awaited<T>> {
  const hint = "Correct the options given to transaction.";
  const { isolation, readOnly } = parseOrRefuse(optionsSchema, options, "invalid-options", hint);
  const begin = `BEGIN${isolation ? ` ISOLATION LEVEL ${isolation}` : ""}${readOnly ? " READ ONLY" : ""}`;

  return async (session, target, deadline): Promise<Awaited<T>> => {
    try {
      await deadline.within(
        session.client.query(`${begin};${enterSql(target, { writer: !readOnly })}`),
        "the transaction to begin",
      );
    } catch (error) {
      if (!(await session.rejected(error))) session.discard(error as Error);
      throw await abandon(session, target, error);
    }

    const [outcome] = await Promise.allSettled([lend(session, target, use)]);
    await session.untilReady();
    if (session.committed || !session.inTransaction) throw transactionControl("ended it");
    if (outcome.status === "rejected") throw await abandon(session, target, outcome.reason);
    if (session.broken) throw await abandon(session, target, session.broken);

    await commit(session, target);
    return outcome.value;
  };
}

async function commit(session: Session, target: Target): Promise<void> {
  const { command } = await session.client.query("COMMIT").catch(async (error) => {
    throw await failedCommit(session, target, error);
  });
  // PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
  if (command === "COMMIT") return;
  const aborted = new ReshardError(
    "transaction-aborted",
    `The transaction was rolled back, as a statement in it had failed: ${session.failure?.message}`,
    undefined,
    { cause: session.failure },
  );
  throw await abandon(session, target, aborted);
}

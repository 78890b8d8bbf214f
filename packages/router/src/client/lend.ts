import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import type { Target } from "../core/locator.ts";
import { endsTransaction } from "../core/sql-text.ts";
import type { Session } from "./session.ts";

const ROUTERS_OWN: PropertyKey[] = ["connect", "release", "end"];
const TARGET = Symbol("target");

/** Where a lent client's transaction is. */
export const targetOf = (client: pg.ClientBase): Target | undefined => Reflect.get(client, TARGET);

export function transactionControl(what: string): ReshardError {
  return new ReshardError(
    "transaction-control",
    `The router owns this transaction and its connection, but the callback ${what}`,
  );
}

/** Runs `use` with a client that stops working when `use` ends, as the connection then serves other shards. */
export async function lend<T>(
  session: Session,
  target: Target,
  use: (client: pg.ClientBase) => T,
): Promise<Awaited<T>> {
  let lent = true;

  function objection(method: PropertyKey, first: unknown): ReshardError | undefined {
    if (ROUTERS_OWN.includes(method)) return transactionControl(`called ${String(method)}()`);
    if (method !== "query") return undefined;
    if (!lent) {
      return new ReshardError("transaction-ended", "This client's transaction has ended");
    }
    if (session.committed || !session.inTransaction) return transactionControl("ended it");
    const text = typeof first === "string" ? first : (first as pg.QueryConfig | undefined)?.text;
    return typeof text === "string" && endsTransaction(text)
      ? transactionControl("tried to end it")
      : undefined;
  }

  const guarded: pg.ClientBase = new Proxy(session.client, {
    get(client, name) {
      if (name === TARGET) return target;
      const member = Reflect.get(client, name);
      if (typeof member !== "function" || name === "constructor") return member;
      return (...args: unknown[]) => {
        const error = objection(name, args[0]);
        if (error && name === "query" && returnsPromise(args)) return Promise.reject(error);
        if (error) throw error;
        const result = member.apply(client, args);
        return result === client ? guarded : result;
      };
    },
  });
  try {
    return await use(guarded);
  } finally {
    lent = false;
  }
}

function returnsPromise(args: unknown[]): boolean {
  return typeof args.at(-1) !== "function" && !(args[0] as Partial<pg.Submittable> | undefined)?.submit;
}

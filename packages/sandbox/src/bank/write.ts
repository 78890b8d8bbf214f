import { randomInt } from "node:crypto";
import pg from "pg";
import type { Bank, BankShard } from "./bank.ts";
import type { Isolation, Session, Transport } from "./clients.ts";
import type { Write } from "./journal.ts";

const RETURNING = "returning id, accepted_by";
const SERIALIZATION_TRIES = 100;

async function transfer(session: Session, name: string, { keyspace, accounts }: Bank, shard: BankShard) {
  const account = () => shard.accountsAfter + randomInt(accounts) + 1;
  const [payer, payee, amount] = [account(), account(), randomInt(1, 100)];
  const changes = [
    { id: payer, change: -amount },
    { id: payee, change: amount },
  ];
  // In one order, so that any deadlock is reshard's doing.
  for (const { id, change } of changes.sort((a, b) => a.id - b.id)) {
    const { rowCount } = await session.query("update accounts set balance = balance + $1 where id = $2", [
      change,
      id,
    ]);
    // In a shared table, no trigger sees a write to a row that has left the node.
    if (rowCount === 0) await session.query("select reshard.enter($1, $2)", [keyspace, shard.id]);
  }
  const insert = `insert into transfers (write, payer, payee, amount) values ($1, $2, $3, $4) ${RETURNING}`;
  return session.query(insert, [name, payer, payee, amount]);
}

export const append = (session: Session, name: string) =>
  session.query(`insert into appends (write) values ($1) ${RETURNING}`, [name]);

/** A server that answers COMMIT with an ERROR has rolled back. A FATAL can come after the commit. */
function refusal(error: unknown): pg.DatabaseError | undefined {
  if (error instanceof pg.DatabaseError) return error.severity === "ERROR" ? error : undefined;
  return error instanceof Error ? refusal(error.cause) : undefined;
}

export interface Order extends Pick<Write, "name" | "table"> {
  shard: BankShard;
  isolation: Isolation;
}

/** Makes one write, and records what the client can know of it. Only serialization failures are tried again. */
export async function write(bank: Bank, transport: Transport, order: Order): Promise<Write> {
  const { name, table, shard, isolation } = order;
  const began = Date.now();
  const record = (rest: Omit<Write, "name" | "table" | "shard" | "began" | "at">) => {
    const entry = { name, table, shard: shard.id, began, at: Date.now(), ...rest };
    bank.journal.record(entry);
    return entry;
  };
  for (let tries = 1; ; tries++) {
    let committing = false;
    try {
      const row = await transport.transaction(shard, isolation, async (session) => {
        committing = false;
        const { rows } = await (table === "appends"
          ? append(session, name)
          : transfer(session, name, bank, shard));
        committing = true;
        return rows[0];
      });
      const node = bank.fleet.nodes.find(({ database }) => database === row.accepted_by)?.name;
      return record({ outcome: "acknowledged", id: row.id, node });
    } catch (error) {
      const refused = refusal(error);
      if (refused?.code === "40001" && isolation === "serializable" && tries < SERIALIZATION_TRIES) continue;
      return record({ outcome: committing && !refused ? "unknown" : "failed", error: error as Error });
    }
  }
}

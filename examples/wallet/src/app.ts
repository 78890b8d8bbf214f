import { Lookup, Outbox, type Router } from "@reshard/router";
import { uuidv7 } from "@reshard/shardmap";
import Fastify from "fastify";
import { ZodError, z } from "zod";

const OPENING_BALANCE = 100;
const email = z.email().toLowerCase();
const paymentSchema = z.object({ from: email, to: email, amount: z.int().positive() });
const STATUSES: Record<string, number> = {
  "value-taken": 409,
  "invalid-cursor": 400,
  "deadline-exceeded": 503,
};

const refusal = (statusCode: number, message: string) => Object.assign(new Error(message), { statusCode });

/** Accounts with an email that is unique across shards, and payments from one shard to another. */
export function createApp(router: Router) {
  const [lookup, outbox] = [new Lookup(router), new Outbox(router)];
  const accounts = router.scatter("select account_id, email, balance from accounts");
  const app = Fastify({ logger: { level: "warn" } });

  async function accountOf(address: string) {
    const id = await lookup.find("email", address);
    if (!id) throw refusal(404, `${address} has no account`);
    return id;
  }

  app.post("/accounts", async ({ body }, reply) => {
    const [id, address] = [uuidv7(), z.object({ email }).parse(body).email];
    await lookup.claim(id, { email: address }, (client) =>
      client.query("insert into accounts values ($1, $2, $3)", [id, address, OPENING_BALANCE]),
    );
    return reply.code(201).send({ id });
  });

  app.post("/payments", async ({ body }, reply) => {
    const { amount, ...parties } = paymentSchema.parse(body);
    const [from, to] = await Promise.all([accountOf(parties.from), accountOf(parties.to)]);
    const id = await router.transaction(from, async (client) => {
      const debit = "update accounts set balance = balance - $2 where account_id = $1 and balance >= $2";
      if ((await client.query(debit, [from, amount])).rowCount === 0)
        throw refusal(409, "The balance is too low");
      return outbox.send(client, { from, to, topic: "credit", payload: amount });
    });
    return reply.code(202).send({ id });
  });

  app.get("/accounts", ({ query }) => {
    const { after } = z.object({ after: z.string().optional() }).parse(query);
    return accounts.page({ orderBy: ["email"], limit: 20, after });
  });

  app.get("/totals", () => accounts.aggregate({ accounts: { count: "*" }, balance: { sum: "balance" } }));

  app.setErrorHandler((error: Error & { code?: string }, _, reply) => {
    const status = error instanceof ZodError ? 400 : STATUSES[error.code ?? ""];
    if (!status) throw error;
    return reply
      .code(status)
      .send({ message: error instanceof ZodError ? z.prettifyError(error) : error.message });
  });

  const stop = new AbortController();
  const relay = outbox.relay(
    {
      credit: (client, { to, payload }) =>
        client.query("update accounts set balance = balance + $2 where account_id = $1", [to, payload]),
    },
    { signal: stop.signal, onError: (error) => app.log.warn(error) },
  );
  app.addHook("onClose", async () => {
    stop.abort();
    await relay;
  });
  return app;
}

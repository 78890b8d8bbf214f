import { join } from "node:path";
import { Lookup, lookupTablesSql, Outbox, outboxTablesSql, type Router } from "@reshard/router";
import { type Fleet, makeScratch, startChild, startFleet, until } from "@reshard/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startMove } from "../support/shard.ts";
import { type App, createKeyspace, optionsFor } from "./open.ts";

const TENANTS = [1, 2, 3, 4, 5, 6];
const OWN = ["lookup_entries", "lookup_claims", "outbox_messages", "outbox_receipts"];
const KEYS = {
  users: "tenant",
  credits: "tenant",
  ...Object.fromEntries(OWN.map((table) => [table, "shard_key"])),
};

const stack = new AsyncDisposableStack();
let fleet: Fleet;
beforeAll(async () => {
  fleet = stack.use(await startFleet());
});
afterAll(() => stack.disposeAsync());

/** A router whose process stands still before its call number `steps`, as if it had died, until it is woken. */
function stalling(router, steps) {
  const [stalled, woken] = [Promise.withResolvers(), Promise.withResolvers()];
  let calls = 0;
  const proxy = new Proxy(router, {
    get(_, name) {
      if (typeof router[name] !== "function") return router[name];
      if (name !== "query" && name !== "transaction") return router[name].bind(router);
      return async (...args) => {
        if (calls++ === steps) stalled.resolve();
        if (calls > steps) await woken.promise;
        return router[name](...args);
      };
    },
  });
  return { router: proxy, stalled: stalled.promise, wake: woken.resolve };
}

describe.each(["rows", "schemas"])("in the %s layout", (kind) => {
  let app: App;
  let router: Router;
  let lookup: Lookup;
  let outbox: Outbox;

  beforeAll(async () => {
    const options = kind === "rows" ? { keyTypes: ["integer"] } : {};
    const ddl = `create table users (tenant int, email text); create table credits (tenant int, note text);
      ${lookupTablesSql(options)} ${outboxTablesSql(options)}`;
    app = await createKeyspace(fleet, kind, ddl, KEYS);
    router = stack.use(app.router);
    [lookup, outbox] = [new Lookup(router), new Outbox(router)];
  });

  const signUp = (tenant, email, through = lookup) =>
    through
      .claim(tenant, { email }, (client) =>
        client.query("insert into users values ($1, $2)", [tenant, email]),
      )
      .then(
        () => "ok",
        (error) => error.code ?? error,
      );
  const find = async (table, column, value) => {
    const sql = `select tenant from ${table} where tenant = $1 and ${column} = $2`;
    const found = await Promise.all(TENANTS.map((tenant) => router.query(tenant, sql, [tenant, value])));
    return found.flatMap(({ rows }) => rows.map(({ tenant }) => String(tenant)));
  };
  const count = (table) => router.scatter(`select * from ${table}`, [], { key: "shard_key" }).count();
  const pay = (from, to, note, topic = "credit") =>
    router.transaction(from, (client) => outbox.send(client, { from, to, topic, payload: { note } }));
  const handlers = {
    credit: (client, { to, payload }) =>
      client.query("insert into credits values ($1, $2)", [to, payload.note]),
  };

  test("while shards move, racing claims have one winner and racing relays deliver once", async () => {
    const stop = new AbortController();
    const relays = [1, 2].map(() => outbox.relay(handlers, { signal: stop.signal, intervalMs: 100 }));
    let [rounds, moving] = [0, true];
    const race = async () => {
      for (; moving || rounds < 4; rounds++) {
        const outcomes = await Promise.all([1, 2, 3].map((tenant) => signUp(tenant, `racer${rounds}`)));
        expect(outcomes.toSorted()).toEqual(["ok", "value-taken", "value-taken"]);
        await pay(TENANTS[rounds % 6], TENANTS[(rounds + 1) % 6], `race${rounds}`);
      }
    };
    const move = await startMove(fleet, app.name, { shards: [0, 1], retain: 0 });
    await Promise.all([race(), move.reach("done").finally(() => (moving = false))]);
    await until(async () => (await count("outbox_messages")) === 0);
    stop.abort();
    await Promise.all(relays);
    for (let round = 0; round < rounds; round++) {
      expect(await find("users", "email", `racer${round}`)).toEqual([
        await lookup.find("email", `racer${round}`),
      ]);
      expect(await find("credits", "note", `race${round}`)).toEqual([String(TENANTS[(round + 1) % 6])]);
    }
    expect(new Set(TENANTS.map((tenant) => router.route(tenant).node)).size).toBe(2);
  });

  test.each([0, 1, 2])(
    "a claim that stops after %i steps blocks nobody, and loses when it wakes",
    async (steps) => {
      const email = `stalled${steps}`;
      const { router: slow, stalled, wake } = stalling(router, steps);
      const first = signUp(1, email, new Lookup(slow));
      await stalled;
      expect(await lookup.find("email", email)).toBeUndefined();
      expect(await signUp(2, email)).toBe("ok");
      wake();
      expect(await first).toBe("value-taken");
      expect([await find("users", "email", email), await lookup.find("email", email)]).toEqual([["2"], "2"]);
    },
  );

  test("values are held and released only by a transaction that commits", async () => {
    const fail = () => Promise.reject(new Error("mine"));
    await expect(lookup.claim(1, { email: "old" }, fail)).rejects.toThrow("mine");
    expect([await signUp(2, "old"), await signUp(2, "old")]).toEqual(["ok", "value-taken"]);
    const both = lookup.claim(3, { handle: "ann", email: "old" }, () => {});
    await expect(both).rejects.toMatchObject({ code: "value-taken", index: "email" });
    expect(await lookup.find("handle", "ann")).toBeUndefined();

    const release = (client) => lookup.release(client, 2, { email: "old" });
    await expect(lookup.claim(2, { email: "new" }, (client) => release(client).then(fail))).rejects.toThrow(
      "mine",
    );
    expect([await lookup.find("email", "old"), await lookup.find("email", "new")]).toEqual(["2", undefined]);
    await lookup.claim(2, { email: "new" }, release);
    expect([await lookup.find("email", "old"), await lookup.find("email", "new")]).toEqual([undefined, "2"]);
    expect(await signUp(4, "old")).toBe("ok");
  });

  test("a sweep removes what a dead claim and a release left, and nothing that is held", async () => {
    const before = [await count("lookup_entries"), await count("lookup_claims")];
    await signUp(1, "brief");
    await router.transaction(1, (client) => lookup.release(client, 1, { email: "brief" }));
    const { router: dead, stalled } = stalling(router, 2);
    signUp(1, "dead", new Lookup(dead));
    await stalled;
    await lookup.sweep({ olderThanMs: 0 });
    expect([await count("lookup_entries"), await count("lookup_claims")]).toEqual(before);
  });

  test.each([0, 1])("a relay that stops after %i steps of a delivery does not make two", async (steps) => {
    await pay(1, 2, `once${steps}`);
    const { router: slow, stalled, wake } = stalling(router, steps);
    const first = new Outbox(slow).deliver(handlers);
    await stalled;
    await outbox.sweep({ olderThanMs: 0 });
    expect(await count("outbox_receipts")).toBe(steps);
    expect(await outbox.deliver(handlers)).toEqual({ delivered: 1, failed: 0 });
    wake();
    await first;
    expect([await find("credits", "note", `once${steps}`), await count("outbox_messages")]).toEqual([
      ["2"],
      0,
    ]);
  });

  test.runIf(kind === "schemas")("a message is refused on another shard than its sender's", async () => {
    const from = TENANTS.find((tenant) => router.route(tenant).shard !== router.route(1).shard);
    const send = (client) => outbox.send(client, { from, to: 1, topic: "credit" });
    await expect(router.transaction(1, send)).rejects.toMatchObject({ code: "wrong-shard" });
  });

  test("a handler that fails changes nothing and holds up no other message, and is tried again", async () => {
    await pay(1, 2, "late", "flaky");
    await pay(1, 2, "prompt");
    const flaky = (client, message) =>
      handlers.credit(client, message).then(() => Promise.reject(new Error("mine")));
    expect(await outbox.deliver({ ...handlers, flaky })).toEqual({ delivered: 1, failed: 1 });
    expect(await find("credits", "note", "late")).toEqual([]);
    const { rows } = await router.query(
      1,
      "update outbox_messages set due_at = now() returning failures, last_error",
    );
    expect(rows).toEqual([{ failures: 1, last_error: "Error: mine" }]);
    await outbox.deliver({ flaky: handlers.credit });
    expect(await find("credits", "note", "late")).toEqual(["2"]);
  });

  test.runIf(kind === "rows")(
    "processes that are killed at work leave each value one holder and each message one effect",
    async () => {
      await using scratch = makeScratch("doomed");
      const { connection, ...options } = optionsFor(fleet, app.name, app.settings);
      const logins = Object.fromEntries(fleet.nodes.map((node) => [node.name, connection(node)]));
      const env = { ROUTER_OPTIONS: JSON.stringify({ ...options, logins }) };
      for (let life = 0; life < 2; life++) {
        const script = join(import.meta.dirname, "doomed.ts");
        const child = await startChild(process.execPath, [script], {
          env,
          logFile: join(scratch.path, "log"),
        });
        await child.waitForLog(/(claimed\n){4}/).finally(() => child.stop("SIGKILL"));
      }
      // A COMMIT that was sent before the kill may still be running.
      const sessions =
        "select from pg_stat_activity where datname = current_database() and application_name = 'doomed'";
      for (const node of fleet.nodes) await until(async () => (await node.query(sessions)).length === 0);
      await until(async () => (await outbox.deliver(handlers)).delivered === 0);

      const read = (sql) =>
        router.scatter(`${sql} like 'doomed%'`, [], { key: "tenant" }).rows({ orderBy: ["email"] });
      const users = await read("select tenant, email from users where email");
      expect(users.length).toBeGreaterThanOrEqual(8);
      for (const { tenant, email } of users) expect(await lookup.find("email", email)).toBe(String(tenant));
      expect(await read("select tenant, note as email from credits where note")).toEqual(
        users.map(({ tenant, email }) => ({ tenant: tenant + 1, email })),
      );
      expect(await signUp(4, `doomed${users.length}`)).toBe("ok");
    },
  );
});

import type { Router } from "@reshard/router";
import { createDatabase, type Database, type Fleet, startFleet, until } from "@reshard/testkit";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { serveMap } from "../../packages/router/test/map-server.ts";
import { startMove } from "../support/shard.ts";
import { type App, createKeyspace, open, optionsFor, SHARDS } from "./open.ts";
import { expectSame, INSERT, question, ROWS, SEED, TABLE, TENANTS } from "./scatter-model.ts";

const stack = new AsyncDisposableStack();
let fleet: Fleet;
let whole: Database;

beforeAll(async () => {
  fleet = stack.use(await startFleet());
  whole = stack.use(await createDatabase());
  await whole.query(TABLE);
  for (const row of ROWS) await whole.query(INSERT, row);
});
afterAll(() => stack.disposeAsync());

describe.each(["rows", "schemas"])("in the %s layout", (kind) => {
  let app: App;
  let router: Router;

  beforeAll(async () => {
    app = await createKeyspace(fleet, kind, TABLE, { things: "tenant" });
    router = stack.use(app.router);
    for (const row of ROWS) await router.query(row[0], INSERT, row);
  });

  const check = (numRuns, through = router) =>
    fc.assert(
      fc.property(question, (asked) => expectSame(through, whole, asked)),
      { seed: SEED, numRuns, endOnFailure: true },
    );

  /** A router that hears of no later map. */
  async function openStale() {
    const maps = stack.use(await serveMap(router.map()));
    const stale = stack.use(
      await open(fleet, app.name, app.settings, { ...maps.options, keyspace: app.name }),
    );
    maps.goDown();
    return stale;
  }

  /** Asks and writes without pause while `work` runs. */
  async function askDuring(work) {
    const questions = await fc.sample(question, { seed: SEED + 1, numRuns: 500 });
    let [asked, moving] = [0, true];
    const asking = async () => {
      for (; moving; asked++) {
        await expectSame(router, whole, questions[asked % questions.length]);
        const tenant = TENANTS[asked % TENANTS.length];
        await router.query(tenant, "update things set touched = touched + 1 where tenant = $1", [tenant]);
      }
    };
    await Promise.all([asking(), work().finally(() => (moving = false))]);
    expect(asked).toBeGreaterThan(0);
  }

  test("answers equal one unsharded copy's through a copy, a cutover, a rollback and a cleanup", async () => {
    const moves = async () => {
      await (await startMove(fleet, app.name, { shards: [1], retain: 0 })).reach("done");
      const move = await startMove(fleet, app.name, { shards: [0, 2], cutover: "manual" });
      await move.reach("ready");
      await check(8);
      await until(() => router.map().shards[1].node === "pg2");
      const stale = await openStale();
      await move.ask("cutover", "switched");
      await check(8, stale);
      await move.ask("rollback", "rolled-back");
      await check(4, stale);
    };
    await askDuring(moves);
  });

  test("answers equal one unsharded copy's at rest", () => check(40));

  test("takes one round trip for each node, or for each schema, and no more at once than it is told", async () => {
    let [trips, running, most] = [0, 0, 0];
    const onConnect = (client) => {
      client.connection.on("commandComplete", ({ text }) => {
        if (text === "BEGIN") most = Math.max(most, ++running);
      });
      client.connection.prependListener("readyForQuery", () => {
        trips++;
        running--;
      });
    };
    await using own = await open(fleet, app.name, { ...app.settings, onConnect });
    expect(await own.scatter("select * from things", [], { concurrency: 1 }).rows()).toHaveLength(
      ROWS.length,
    );
    expect({ trips, most }).toEqual({ trips: kind === "rows" ? 2 : SHARDS, most: 1 });
  });

  test("a shard that fails or cannot be reached is an error, and no short answer", async () => {
    const broken = router.scatter("select tenant, 1 / (id - 5) from things");
    await expect(broken.rows()).rejects.toMatchObject({ code: "22012" });

    const connection = (node) => ({
      ...optionsOf(node),
      ...(node.name === "pg2" && { database: "missing" }),
    });
    const optionsOf = optionsFor(fleet, app.name, app.settings).connection;
    await using halved = await open(fleet, app.name, {}, { connection });
    await expect(halved.scatter("select * from things").count()).rejects.toMatchObject({ code: "3D000" });
  });

  test("a read whose session is ended is made again", async () => {
    const node = fleet.node("pg2");
    const holder = await node.connect();
    await holder.query("select pg_advisory_lock(7)");
    const counting = router.scatter("select tenant from things, pg_advisory_xact_lock_shared(7)").count();
    const end = `select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and wait_event = 'advisory' and application_name = 'reshard-router'`;
    await until(async () => (await node.query(end)).length > 0);
    await holder.end();
    expect(await counting).toBe(ROWS.length);
  });

  test.runIf(kind === "rows")("answers equal one unsharded copy's while the rule changes", () =>
    askDuring(async () => {
      const pinned = { kind: "pin", key: String(TENANTS[0]) };
      for (const change of [{ kind: "double" }, pinned])
        await fleet.must("POST", `/keyspaces/${app.name}/routing`, change);
      await until(() => router.map().generation === 3);
      await check(5);
    }),
  );

  test("refuses what would give a wrong answer", async () => {
    const things = router.scatter("select *, 'limit' as order /* limit /* ; */ */ from things; -- offset");
    const refused = (call, code) => expect((async () => call())()).rejects.toMatchObject({ code });
    await refused(() => things.page({ orderBy: ["order"], limit: 5 }), "order-not-unique");
    const { next } = await things.page({ orderBy: ["id"], limit: 5 });
    await refused(() => things.page({ orderBy: ["big"], limit: 5, after: next }), "invalid-cursor");
    await refused(() => things.rows({ limit: "1; select" }), "invalid-options");
    await refused(() => things.rows({ orderBy: ['id" desc --'] }), "42703");
    await refused(() => router.scatter("select * from things limit 5"), "invalid-query");
    await refused(() => router.scatter("select * from things for update").rows(), "25006");
    if (kind === "rows")
      await refused(() => router.scatter("select count(*) from things").rows(), "key-not-selected");
  });
});

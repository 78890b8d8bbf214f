import { setTimeout as sleep } from "node:timers/promises";
import { dropSlot } from "@reshard/node";
import { createDatabase, until, withSession } from "@reshard/testkit";
import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { countOf, slotsOf, startStage, untilCount, writeWal } from "../support/stage.ts";

const SLOTS = 6;
// With these, a commit that does not ask to be durable is lost in a crash.
const forgetful = { synchronous_commit: "off", wal_writer_delay: "10s", wal_writer_flush_after: "1GB" };
const stage = await startStage({ max_replication_slots: SLOTS, max_wal_senders: SLOTS });
const { source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

/** Changes the server's settings until disposed of. */
async function configure(node, settings) {
  const apply = async (statements) => {
    for (const statement of [...statements, "select pg_reload_conf()"]) await node.query(statement);
  };
  await apply(Object.entries(settings).map(([name, value]) => `alter system set ${name} = '${value}'`));
  return { [Symbol.asyncDispose]: () => apply(["alter system reset all"]) };
}

/** A move that is streaming, with a table of notes beside the bank's. */
async function readyMove(scene, options = {}) {
  const notes = `${scene.schema}.notes`;
  await source.query(`create table ${notes} (id integer primary key, body text)`);
  const move = await scene.move({ cutover: "manual", ...options });
  await move.reach("ready");
  return { move, notes };
}

const currentLsn = async (node) => (await node.query("select pg_current_wal_lsn() as lsn"))[0].lsn;
const dropMoveSlot = (node, name) => withSession(node.url, (client) => dropSlot(client, name));

describe("the stream's LSN", () => {
  test("is acknowledged only when a crash of the target cannot lose what lies before it", async () => {
    await using _ = await configure(target, forgetful);
    await using scene = await openBank();
    const { move, notes } = await readyMove(scene);
    await source.query(`insert into ${notes} select generate_series(1, 10)`);
    await untilCount(
      source,
      `pg_replication_slots where confirmed_flush_lsn >= '${await currentLsn(source)}'`,
      1,
    );
    await target.server.stop({ immediate: true });
    await source.query(`insert into ${notes} values (11)`);
    await target.server.start();

    await untilCount(target, `${notes} where id = 11`, 1);
    expect(await countOf(target, notes)).toBe(11);
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });

  test("does not pass over a transaction that wrote early and commits late", async () => {
    await using scene = await openBank();
    const { move, notes } = await readyMove(scene);
    const early = await scene.begin(source, `insert into ${notes} values (1)`);
    await source.query(`insert into ${notes} values (2)`);
    await untilCount(target, notes, 1);
    await move.ask("pause", "paused");
    await early.query("commit");
    await move.ask("resume", "ready");

    expect(await target.query(`select id from ${notes} order by id`)).toEqual([{ id: 1 }, { id: 2 }]);
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });

  test("moves on for an idle shard on a busy server, so that the slot lets go of its WAL", async () => {
    await using scene = await openBank();
    await using neighbour = await createDatabase(source.server);
    await scene.load({ shards: [1] });
    const { move } = await readyMove(scene);
    await writeWal(neighbour, 4);
    const passed = `pg_replication_slots where restart_lsn >= '${await currentLsn(source)}'`;
    // A slot can restart only from a record of running transactions, which a checkpoint writes.
    await until(() => source.query("checkpoint").then(() => countOf(source, passed)), { intervalMs: 200 });
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });
});

describe("the connection", () => {
  test("outlasts wal_sender_timeout while the target takes nothing, and the move says why", async () => {
    await using _ = await configure(source, { wal_sender_timeout: "5s" });
    await using scene = await openBank();
    const { move, notes } = await readyMove(scene);
    const blocker = await scene.begin(target, `lock table ${notes}`);
    await source.query(`insert into ${notes} values (0)`);
    await move.waitsFor(`pid ${blocker.pid}`);
    // More than the worker reads ahead.
    await source.query(`insert into ${notes} select generate_series(1, 40000), repeat('x', 1000)`);
    const sender = async () => (await slotsOf(source))[0].active_pid;
    const first = await sender();
    await sleep(6000);
    expect(await sender()).toBe(first);
    await blocker.query("rollback");

    await untilCount(target, notes, 40_001);
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });

  test("is replaced when it goes half-open, though the server still holds the slot for it", async () => {
    await using scene = await openBank();
    const { move, notes } = await readyMove(scene);
    source.proxy.halfOpen({ spareNew: true });
    await source.query(`insert into ${notes} values (1)`);

    await untilCount(target, notes, 1);
    // One that was just being made is given up sooner.
    expect(await move.events("retry")).toContainEqual(
      expect.stringMatching(/stopped answering|Cannot connect/),
    );
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });
});

describe("the slot", () => {
  async function expectCopiedAgain(scene, move) {
    await move.readyAgainAfter("slot-lost");
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  }

  test("is taken from a dead worker whose connection the server has not seen end", async () => {
    await using scene = await openBank();
    await scene.load();
    const { move } = await readyMove(scene);
    source.proxy.halfOpen({ spareNew: true });
    expect(await slotsOf(source)).toMatchObject([{ active: true }]);
    await stage.replaceWorker();

    await move.ask("cutover", "switched");
    expect(await move.events("slot-lost")).toEqual([]);
    await scene.expectCleanEnd();
  });

  test("can be dropped, and everything is copied again", async () => {
    await using scene = await openBank();
    await scene.load();
    const { move } = await readyMove(scene);
    await dropMoveSlot(source, move.names.stream("forward"));
    await expectCopiedAgain(scene, move);
  });

  test("can be invalidated by the server, and everything is copied again", async () => {
    await using scene = await openBank();
    await scene.load();
    const { move } = await readyMove(scene);
    await move.ask("pause", "paused");
    {
      await using _ = await configure(source, { max_slot_wal_keep_size: 0 });
      await until(async () => {
        await source.query("select pg_switch_wal()");
        await source.query("checkpoint");
        return (await slotsOf(source))[0].wal_status === "lost";
      });
    }
    await move.ask("resume");
    await expectCopiedAgain(scene, move);
  });

  test("waits for an old transaction, and says which", async () => {
    await using scene = await openBank();
    await using neighbour = await createDatabase(source.server);
    const workload = await scene.load();
    const old = await scene.begin(neighbour, "create table pending ()");
    const move = await scene.move();

    expect(await move.waitsFor(`pid ${old.pid}`)).toMatchObject({
      state: "running",
      phase: "prepare",
      error: null,
    });
    await workload.advance();
    await old.query("commit");
    await move.reach("switched");
    await scene.expectCleanEnd();
  });

  async function takeAllSlots() {
    await untilCount(source, "pg_replication_slots where temporary", 0);
    await source.query(`select pg_create_physical_replication_slot('other_' || n)
      from generate_series(1, ${SLOTS} - (select count(*) from pg_replication_slots)) n`);
    const drop =
      "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_type = 'physical'";
    return { [Symbol.asyncDispose]: () => source.query(drop) };
  }

  async function takeAllSenders() {
    await untilCount(source, "pg_stat_replication", 0);
    const stack = new AsyncDisposableStack();
    for (let n = 0; n < SLOTS; n++) {
      const client = new pg.Client({ connectionString: source.url, replication: "database" });
      await stack.adopt(client, () => client.end()).connect();
    }
    return stack;
  }

  test.each([
    ["slots", takeAllSlots, /max_replication_slots|slots are in use/],
    ["WAL senders", takeAllSenders, /max_wal_senders/],
  ])("without free %s a move is refused, and one under way waits for them", async (_, takeAll, cause) => {
    await using scene = await openBank();
    {
      await using _taken = await takeAll();
      await expect(scene.move()).rejects.toThrow("no-free-slots");
    }
    const { move } = await readyMove(scene);
    await move.ask("pause", "paused");
    {
      await using _taken = await takeAll();
      const waiting = await move.ask("resume", ({ error }) => error);
      expect(waiting).toMatchObject({ state: "running", error: { message: expect.stringMatching(cause) } });
    }
    await move.reach("ready");
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });

  test("is dropped by the worker when it holds more than maxRetainedWal", async () => {
    await using scene = await openBank();
    const { move, notes } = await readyMove(scene, { maxRetainedWal: "8MB" });
    const blocker = await scene.begin(target, `lock table ${notes} in share mode`);
    await source.query(`insert into ${notes} values (1)`);
    await move.waitsFor(`pid ${blocker.pid}`);
    const overfull = `pg_replication_slots where restart_lsn <= '${await currentLsn(source)}'`;
    stage.fleet.orchestrator.signal("SIGSTOP");
    await writeWal(source, 9);

    await untilCount(source, overfull, 0).finally(() => stage.fleet.orchestrator.signal("SIGCONT"));
    await until(async () => (await move.events("retry")).some((message) => message.startsWith("wal-bound")));
    await blocker.query("rollback");
    await expectCopiedAgain(scene, move);
    expect(await countOf(target, notes)).toBe(1);
  });

  test("is dropped by the orchestrator when it holds too much and no worker lives", async () => {
    await using scene = await openBank();
    await scene.load();
    const { move } = await readyMove(scene, { maxRetainedWal: "8MB" });
    await stage.worker.stop("SIGKILL");
    await writeWal(source, 9);

    await untilCount(source, "pg_replication_slots", 0);
    await stage.replaceWorker();
    await expectCopiedAgain(scene, move);
  });

  test("is bounded too while its worker waits for a lock, with no stream running", async () => {
    await using scene = await openBank();
    const { move } = await readyMove(scene, { maxRetainedWal: "8MB" });
    await move.ask("pause", "paused");
    await source.query(`create table ${scene.schema}.late ()`);
    const holder = await scene.begin(source, `lock table ${scene.schema}.late in row exclusive mode`);
    await move.ask("resume");
    await move.waitsFor(`pid ${holder.pid} on pg1, to arm the fence`);
    await writeWal(source, 9);

    await untilCount(source, "pg_replication_slots", 0);
    await holder.query("rollback");
    await expectCopiedAgain(scene, move);
  });
});

describe("the reverse stream", () => {
  async function retainedMove(scene) {
    const move = await scene.move();
    await move.reach("switched");
    await until(async () => (await slotsOf(target))[0]?.active);
    // Clients that start now have no write under way on the old owner, which a test may crash.
    return { workload: await scene.load(), move };
  }

  test("is the only one left, so the old owner holds back no WAL", async () => {
    await using scene = await openBank();
    await retainedMove(scene);
    expect(await slotsOf(source)).toEqual([]);
    await scene.expectCleanEnd();
  });

  test("can lose its slot, and a rollback still has every write", async () => {
    await using scene = await openBank();
    const { workload, move } = await retainedMove(scene);
    await dropMoveSlot(target, move.names.stream("backward"));
    await workload.advance();
    await until(async () => (await move.events("slot-lost")).length);
    expect(await move.read()).toMatchObject({ state: "switched", phase: "retain" });
    await move.ask("rollback", "rolled-back");
    await scene.expectCleanEnd();
  });

  test("can stop without harm to the owner, and a rollback goes on from its slot", async () => {
    await using scene = await openBank();
    const { workload, move } = await retainedMove(scene);
    await source.query(
      `set local reshard.internal = on; alter table ${move.retired}.appends add check (false) not valid`,
    );

    const broken = await move.reach(({ error }) => error?.code === "reverse-stream-broken");
    expect(broken).toMatchObject({ state: "switched", error: { hint: expect.stringContaining("rollback") } });
    expect(await slotsOf(target)).toHaveLength(1);
    await workload.advance();
    await source.query(
      `set local reshard.internal = on; alter table ${move.retired}.appends drop constraint appends_check`,
    );
    await move.ask("rollback", "rolled-back");
    await scene.expectCleanEnd();
  });

  test("waits for an old owner that is down, which the new owner does not feel", async () => {
    await using scene = await openBank({ shards: 1 });
    const { workload, move } = await retainedMove(scene);
    await workload.advance();
    await source.server.stop({ immediate: true });
    expect((await move.reach(({ error }) => error)).state).toBe("switched");
    await workload.advance();
    await source.server.start();
    await move.ask("rollback", "rolled-back");
    expect(await move.events("slot-lost")).toEqual([]);
    await scene.expectCleanEnd();
  });
});

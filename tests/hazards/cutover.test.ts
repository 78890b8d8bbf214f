import { until } from "@reshard/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { outcomeOf } from "../support/judge.ts";
import { UNHURRIED } from "../support/pause.ts";
import { countOf, startStage, untilCount } from "../support/stage.ts";

const stage = await startStage();
const { fleet, source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

const AT_THE_GATE = "pg_locks where locktype = 'advisory' and not granted";

/** Asks for the cutover, and holds it at a step while `meanwhile` runs. */
async function cutOverHeldAt(move, name, meanwhile) {
  await move.reach("ready");
  const step = stepNamed(name);
  const held = aimAt(step.on === "source" ? source.proxy : target.proxy, step, meanwhile);
  await move.ask("cutover");
  await held;
}

const ownedOn = async (node, { bank }) =>
  (
    await node.query("select shard from reshard.ownership where keyspace = $1 and owned order by 1", [
      bank.keyspace,
    ])
  ).map(({ shard }) => shard);

async function withNotes(scene) {
  await source.query(`create table ${scene.schema}.notes (id serial primary key)`);
  return `${scene.schema}.notes`;
}

describe("a write that waits at the pause", () => {
  test("is refused at every isolation level once the shard has moved, and is on neither node", async () => {
    await using scene = await openBank();
    const notes = await withNotes(scene);
    const move = await scene.move(UNHURRIED);
    const outcomes = [];
    await cutOverHeldAt(move, "gate taken", async () => {
      for (const level of ["read committed", "repeatable read", "serializable"]) {
        const writer = await scene.begin(source, `set transaction isolation level ${level}`);
        outcomes.push(outcomeOf(writer, `insert into ${notes} default values; commit`));
      }
      await untilCount(source, AT_THE_GATE, 3);
    });

    expect(await Promise.all(outcomes)).toEqual(["RS001", "40001", "40001"]);
    await move.reach("switched");
    expect(await countOf(source, `${move.retired}.notes`)).toBe(0);
    expect(await countOf(target, notes)).toBe(0);
    await scene.expectCleanEnd();
  });

  test("goes on if that try fails, and moves with the next", async () => {
    await using scene = await openBank();
    const notes = await withNotes(scene);
    const move = await scene.move(UNHURRIED);
    await cutOverHeldAt(move, "gate taken", async () => {
      const outcome = outcomeOf(source, `insert into ${notes} default values`);
      await untilCount(source, AT_THE_GATE, 1);
      source.proxy.cut();
      expect(await outcome).toBe("ok");
    });
    await move.reach("switched");
    expect(await countOf(target, notes)).toBe(1);
    await scene.expectCleanEnd();
  });
});

describe("writers go on", () => {
  test("beside a long transaction that takes the gate just before the cutover asks for it", async () => {
    await using scene = await openBank();
    const notes = await withNotes(scene);
    const workload = await scene.load();
    const move = await scene.move(UNHURRIED);
    await move.reach("ready");
    const long = await scene.begin(source);
    const held = source.proxy.on("select reshard.bound_pause(", {
      before: () => long.query(`insert into ${notes} default values`),
    });
    await move.ask("cutover");
    await held;

    await move.waitsFor(`pid ${long.pid} on pg1, to pause writes`);
    await workload.advance(20);
    expect(await scene.owners()).toEqual(["pg1", "pg1"]);
    await scene.expectGrantsIntact();
    await long.query("commit");
    await move.reach("switched");
    expect(await countOf(target, notes)).toBe(1);
    await scene.expectCleanEnd();
  });

  test("when the target stops applying during the pause", async () => {
    await using scene = await openBank();
    const notes = await withNotes(scene);
    const workload = await scene.load();
    const move = await scene.move({ cutover: "manual" });
    const blocker = await scene.begin(target);
    await cutOverHeldAt(move, "CREATE withheld", async () => {
      await blocker.query(`lock table ${notes} in share mode`);
      await source.query(`insert into ${notes} default values`);
    });

    await move.waitsFor(`pid ${blocker.pid}`);
    await workload.advance(40);
    expect(await ownedOn(source, scene)).toEqual([0, 1]);
    await blocker.query("rollback");
    await move.reach("switched");
    expect(await countOf(target, notes)).toBe(1);
    await scene.expectCleanEnd();
  });

  test("when a cutover keeps failing on its second shard, which switches neither and stops the move", async () => {
    await using scene = await openBank();
    const workload = await scene.load();
    await source.query(`create function public.object() returns trigger language plpgsql as $$ begin raise 'not this one'; end $$;
      create trigger object before update on reshard.ownership for each row when (new.shard = 1) execute function public.object();
      alter table reshard.ownership enable always trigger object`);
    await using objection = new AsyncDisposableStack();
    objection.defer(() => source.query("drop function public.object cascade"));
    const move = await scene.move({ shards: [0, 1] });

    expect((await move.reach("failed")).error.message).toBe("not this one");
    await untilCount(fleet.control, "reshard_control.moves where in_doubt or lease_key is not null", 0);
    const { attempt } = await move.read();
    await workload.advance(40);
    expect(await move.read()).toMatchObject({ state: "failed", attempt, error: { message: "not this one" } });
    expect([await ownedOn(source, scene), await ownedOn(target, scene)]).toEqual([[0, 1], []]);
    await scene.expectGrantsIntact();
    await objection.disposeAsync();
    await move.ask("resume", "switched");
    expect([await ownedOn(source, scene), await ownedOn(target, scene)]).toEqual([[], [0, 1]]);
    await scene.expectCleanEnd();
  });

  test("when the connection that opens the target goes half-open, sooner than a stall would be noticed", async () => {
    await using scene = await openBank();
    const workload = await scene.load();
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    const silence = () => target.proxy.halfOpen({ spareNew: true });
    aimAt(target.proxy, stepNamed("open_shards in flight"), silence);

    await move.ask("cutover", "switched");
    await workload.advance();
    expect(await move.events("retry")).toContainEqual(expect.stringContaining("handover"));
    await scene.expectCleanEnd();
  });

  test("when the only worker dies just after the commit point", async () => {
    await using scene = await openBank();
    const workload = await scene.load();
    const move = await scene.move(UNHURRIED);
    await cutOverHeldAt(move, "committed", () => stage.worker.stop("SIGKILL"));

    await move.reach("switched");
    await workload.advance();
    await scene.expectGrantsIntact();
    await stage.replaceWorker();
    await move.ask("rollback", "rolled-back");
    await scene.expectCleanEnd();
  });

  test("with their grants as before, when the only worker dies just before the commit point", async () => {
    await using scene = await openBank();
    const workload = await scene.load();
    const move = await scene.move(UNHURRIED);
    await cutOverHeldAt(move, "gate taken", () => stage.worker.stop("SIGKILL"));

    await workload.advance();
    await until(async () => (await move.events("settled")).length);
    await scene.expectGrantsIntact();
    await stage.replaceWorker();
    await move.reach("switched");
    await scene.expectCleanEnd();
  });
});

test("SIGTERM during the pause lets the worker finish the handover", async () => {
  await using scene = await openBank();
  await scene.load();
  const move = await scene.move(UNHURRIED);
  // Under load, the answer to the request for the gate may be a refusal. Only a try that has it gets this far.
  await cutOverHeldAt(move, "last check for DDL", async () => {
    stage.worker.signal("SIGTERM");
    await stage.worker.waitForLog(/"msg":"stopping"/);
  });

  expect(await stage.worker.exited).toMatchObject({ code: 0 });
  expect(await move.read()).toMatchObject({ state: "switched", pauseMs: expect.any(Number) });
  await stage.replaceWorker();
  await scene.expectCleanEnd();
});

describe("a verb that races the commit point", () => {
  test.each([
    ["cancel", "cancelled"],
    ["pause", "paused"],
  ])("%s wins after a try that broke off, and the grants are as they were", async (verb, state) => {
    await using scene = await openBank();
    await scene.load();
    const move = await scene.move(UNHURRIED);
    const writer = await scene.begin(source);
    await cutOverHeldAt(move, "CREATE withheld", async () => {
      // It keeps the next try from starting.
      await writer.query(`delete from ${scene.schema}.appends where false`);
      source.proxy.cut();
    });
    await until(async () => (await fleet.api("POST", `/moves/${move.id}/${verb}`)).status < 300);
    await writer.query("rollback");

    await move.reach(state);
    expect(await ownedOn(source, scene)).toEqual([0, 1]);
    await scene.expectGrantsIntact();
    await move.ask("cancel");
    await scene.expectCleanEnd();
  });

  test("cancel is refused while the outcome is unknown, and after the switch", async () => {
    await using scene = await openBank();
    const move = await scene.move(UNHURRIED);
    await cutOverHeldAt(move, "committed", () =>
      expect(move.ask("cancel")).rejects.toThrow("cutover-in-doubt"),
    );

    await move.reach("switched");
    await expect(move.ask("cancel")).rejects.toThrow("wrong-state");
    await scene.expectCleanEnd();
    expect(await scene.owners()).toEqual(["pg2", "pg1"]);
  });
});

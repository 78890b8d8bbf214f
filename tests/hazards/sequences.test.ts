import { afterAll, describe, expect, test } from "vitest";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { outcomeOf } from "../support/judge.ts";
import { sendAt, UNHURRIED } from "../support/pause.ts";
import { startStage, untilCount } from "../support/stage.ts";

const stage = await startStage();
const { source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

const nextval = async (node, name) => Number((await node.query(`select nextval('${name}') as n`))[0].n);

describe("sequences", () => {
  test.each(["gate taken", "COMMIT in flight"])(
    "a statement that draws a million values at `%s` shares none with the new owner",
    async (step) => {
      await using scene = await openBank();
      const name = `${scene.schema}.ids`;
      await source.query(`create sequence ${name}`);
      // The subquery gives the cutover time to read the sequence before the first value is drawn.
      const draw = `select max(nextval('${name}'))::integer as last from generate_series(1, 1000000)
        where (select pg_advisory_xact_lock_shared(7) is not null)`;
      const blocker = await scene.begin(source, "select pg_advisory_xact_lock(7)");
      const move = await scene.move(UNHURRIED);
      let drawn = Promise.resolve(Number.NaN);
      await sendAt(source, move, step, () => {
        drawn = source.query(draw).then(
          ([{ last }]) => last,
          () => 0,
        );
        return untilCount(source, "pg_locks where objid = 7 and not granted", 1);
      });
      await blocker.query("commit");

      expect(await nextval(target, name)).toBeGreaterThan(await drawn);
      await scene.expectCleanEnd();
    },
  );

  test("go on exactly where they were, there and back, and no copy gives a value", async () => {
    await using scene = await openBank();
    const names = ["up", "down", "cached", "cycling", "unused", "set"].map(
      (name) => `${scene.schema}.${name}`,
    );
    const [up, down, cached, cycling, unused, set] = names;
    await source.query(`create sequence ${up}; create sequence ${down} increment -3; create sequence ${cached} cache 50;
      create sequence ${cycling} maxvalue 3 cycle; create sequence ${unused} start 7; create sequence ${set};
      select nextval('${up}'), nextval('${down}'), nextval('${cached}'), setval('${cycling}', 3), setval('${set}', 40, false)`);
    const drawAll = (node) => Promise.all(names.map((name) => nextval(node, name)));
    const tryAll = (node, schema) =>
      Promise.all(
        names.map((name) => outcomeOf(node, `select nextval('${name.replace(scene.schema, schema)}')`)),
      );
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    expect(await tryAll(target, scene.schema)).toEqual(names.map(() => "2200H"));

    await move.ask("cutover", "switched");
    expect(await drawAll(target)).toEqual([2, -4, 51, 1, 7, 40]);
    expect(await tryAll(source, move.retired)).toEqual(names.map(() => "2200H"));
    await target.query(`select setval('${cycling}', 3)`);
    await move.ask("rollback", "rolled-back");
    expect(await drawAll(source)).toEqual([3, -7, 101, 1, 8, 41]);
    await scene.expectCleanEnd();
  });

  test("a setval that waited in the pause fails, and the sequence is as it was after a rollback", async () => {
    await using scene = await openBank();
    const name = `${scene.schema}.ids`;
    await source.query(`create sequence ${name} minvalue 3 start 5`);
    const move = await scene.move(UNHURRIED);
    const setval = () => outcomeOf(source, `select setval('${name}', 5000)`);
    expect(await sendAt(source, move, "COMMIT in flight", setval)).toBe("22003");
    expect(await nextval(target, name)).toBe(5);
    await move.ask("rollback", "rolled-back");
    expect(await nextval(source, name)).toBe(6);
    expect(
      await source.query("select seqmin, seqstart from pg_sequence where seqrelid = $1::regclass", [name]),
    ).toEqual([{ seqmin: "3", seqstart: "5" }]);
    await scene.expectCleanEnd();
  });

  test("a setval that began before the cutover and runs after it moves the new owner's forward", async () => {
    await using scene = await openBank();
    const name = `${scene.schema}.ids`;
    await source.query(`create sequence ${name}`);
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    const blocker = await scene.begin(source, "select pg_advisory_xact_lock(7)");
    const outcome = outcomeOf(
      source,
      `select setval('${name}', 5000) where (select pg_advisory_xact_lock_shared(7) is not null)`,
    );
    await untilCount(source, "pg_locks where objid = 7 and not granted", 1);
    await move.ask("cutover", "switched");
    await blocker.query("commit");
    expect(await outcome).toBe("ok");
    await expect.poll(() => move.events("late-ddl")).toHaveLength(1);
    expect(await nextval(target, name)).toBe(5001);
    await scene.expectCleanEnd();
  });

  test("a copy's gives no value from the moment that it is made", async () => {
    await using scene = await openBank();
    await source.query(`create table ${scene.schema}.notes (id integer generated always as identity)`);
    const outcome = Promise.withResolvers();
    void target.proxy.on("insert into reshard.objects", {
      replied: async () =>
        outcome.resolve(await outcomeOf(target, `select nextval('${scene.schema}.notes_id_seq')`)),
    });
    await (await scene.move({ cutover: "manual" })).reach("ready");
    expect(await outcome.promise).toBe("2200H");
  });

  test("give no value twice when their lock is lost before the commit point", async () => {
    await using scene = await openBank();
    const name = `${scene.schema}.ids`;
    await source.query(`create sequence ${name}; select setval('${name}', 500)`);
    const move = await scene.move(UNHURRIED);
    await move.reach("ready");
    // With the session that holds the sequences gone, the waiting statement draws from the old one.
    let drawn = Promise.resolve([]);
    const held = aimAt(source.proxy, stepNamed("COMMIT in flight"), async () => {
      drawn = source.query(`select max(nextval('${name}'))::integer as last from generate_series(1, 50000)`);
      await untilCount(source, "pg_locks where locktype = 'relation' and not granted", 1);
      await source.query(`select pg_terminate_backend(pid) from pg_locks
        where relation = '${name}'::regclass and granted`);
      await drawn;
    });
    await move.ask("cutover");
    await held;
    await move.reach("switched");
    expect([(await drawn)[0].last, await nextval(target, name)]).toEqual([50_500, 50_501]);
    await scene.expectCleanEnd();
  });
});

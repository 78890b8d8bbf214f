import { expect, test } from "vitest";
import { addBigTable, atEachChunk, ROWS } from "../support/chunks.ts";
import { countOf, startStage } from "../support/stage.ts";

const digestOf = (node, table) =>
  node.query(`select count(*), md5(string_agg(md5(t::text), '' order by id)) from ${table} t`);

test("a copy that is killed at 90% copies no finished chunk again, and is exact though rows changed and moved meanwhile", async () => {
  await using stage = await startStage();
  const { source, target } = stage;
  await using scene = await stage.openBank();
  const wide = await addBigTable(source, scene);
  await scene.load();
  const killed = atEachChunk(target, async () => {
    if ((await countOf(target, wide)) < ROWS * 0.9) return false;
    await stage.worker.stop("SIGKILL");
    target.proxy.cut();
    return true;
  });
  const move = await scene.move({ connections: 1, cutover: "manual" });
  await killed;
  const versions = async () =>
    (await target.query(`select id, xmin::text from ${wide} where id % 100 > 2`)).map(
      ({ id, xmin }) => `${id}@${xmin}`,
    );
  const before = await versions();
  expect(await countOf(target, wide)).toBeLessThan(ROWS);

  // The updates take rows out of finished ranges. After the vacuum, others land in the space that they left.
  await source.query(
    `update ${wide} set version = 1 where id % 100 = 0; delete from ${wide} where id % 100 = 1`,
  );
  await source.query(`vacuum ${wide}`);
  await source.query(`update ${wide} set id = id + ${ROWS} where id % 100 = 2`);
  await stage.replaceWorker();
  await move.reach("ready");

  const after = new Set(await versions());
  expect(before.length).toBeGreaterThan(ROWS * 0.85);
  expect(before.filter((version) => !after.has(version))).toEqual([]);
  expect(await digestOf(target, wide)).toEqual(await digestOf(source, wide));
  await move.ask("cutover", "switched");
  await scene.expectCleanEnd();
});

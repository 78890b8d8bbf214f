import { expect, test } from "vitest";
import { rowsOf } from "../support/judge.ts";
import { startStage } from "../support/stage.ts";

test("a backlog that starts with a long run of the application's own messages is got through", async () => {
  await using stage = await startStage();
  await using scene = await stage.openBank();
  const { source, target } = stage;
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  await move.ask("pause", "paused");
  await source.query(
    "select count(pg_logical_emit_message(false, 'outbox', repeat('x', 40))) from generate_series(1, 500000)",
  );
  await source.query(`update ${scene.schema}.accounts set balance = balance + 1`);
  await move.ask("resume");
  await move.reach("ready");
  const schema = JSON.parse(scene.schema);
  expect(await rowsOf(target, schema)).toEqual(await rowsOf(source, schema));
});

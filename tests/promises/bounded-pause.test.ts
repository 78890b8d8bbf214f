import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { countOf, startStage } from "../support/stage.ts";

test("the database ends the pause at its budget though all of reshard is frozen, and other shards never wait", async () => {
  await using stage = await startStage();
  const { fleet, source, target, worker } = stage;
  await using scene = await stage.openBank();
  for (const schema of [scene.schema, scene.otherSchema])
    await source.query(`create table ${schema}.notes (id serial primary key)`);
  const signalAll = (signal) => {
    for (const service of [worker, fleet.orchestrator]) service.signal(signal);
  };
  const move = await scene.move({ cutover: "manual", maxPauseMs: 5000 });
  await move.reach("ready");

  const frozen = aimAt(source.proxy, stepNamed("gate taken"), () => signalAll("SIGSTOP"));
  const asked = move.ask("cutover");
  await frozen;
  try {
    const waiters = () => countOf(source, "pg_locks where locktype = 'advisory' and not granted");
    const write = source.query(`insert into ${scene.schema}.notes default values`);
    await until(waiters, { what: "the write to wait" });
    await source.query(`insert into ${scene.otherSchema}.notes default values`);
    expect(await waiters()).toBe(1);
    await write;
  } finally {
    signalAll("SIGCONT");
  }

  await asked;
  await move.reach("switched");
  expect(await countOf(target, `${scene.schema}.notes`)).toBe(1);
  await scene.expectCleanEnd();
});

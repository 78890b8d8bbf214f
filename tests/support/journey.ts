import { leftovers } from "@reshard/testkit";
import { expect } from "vitest";
import type { Case } from "./cases.ts";
import { definitionOf, filesOf, rowsOf } from "./judge.ts";
import type { Rig } from "./rig.ts";

/**
 * Takes the cases through the copy, its refresh after a pause, the stream, the reverse stream and a rollback.
 * At each stage the rows must be the twin's, and not because anything was repaired or copied again.
 */
export async function expectExactJourney(rig: Rig, cases: Case[], name?: string): Promise<void> {
  const { source, target, twin } = rig;
  const shard = await rig.twinned(cases.map(({ setup }) => setup).join(";\n"), name);
  const { schema } = shard;
  let round = 0;
  const change = (owner) => {
    round++;
    return shard.run(owner, ...cases.flatMap(({ changes }) => changes(round)));
  };
  const expectExact = async (stage, node, name = schema) => {
    const { got, want } = await shard.settled(node, name);
    const { error, verification } = await move.read();
    expect({ error, mismatches: verification.mismatches }, stage).toEqual({ error: null, mismatches: [] });
    expect(await move.events("schema-changed", "slot-lost"), stage).toEqual([]);
    expect(got, stage).toEqual(want);
  };
  // TRUNCATE gives a table a new file by itself.
  const files = async (node) => ({ ...(await filesOf(node, schema)), emptied: "", emptied_bag: "" });
  const onSource = await files(source);
  let onTarget = {};

  await change(source);
  const move = await shard.moveUntilLastTable((move) => move.ask("pause", "paused"));
  expect(await rowsOf(target, schema), "copy").toEqual(await rowsOf(twin, schema));
  onTarget = await files(target);
  await change(source);
  await move.ask("resume", "ready");
  await expectExact("refresh", target);

  await change(source);
  await expectExact("stream", target);
  await move.ask("pause", "paused");
  await change(source);
  await change(source);
  await move.ask("resume", "ready");
  await expectExact("stream, with many changes in one batch", target);

  await move.ask("cutover", "switched");
  await change(target);
  await expectExact("reverse stream", source, move.retired);
  expect(await files(target)).toEqual(onTarget);

  await change(target);
  await move.ask("rollback", "rolled-back");
  await change(source);
  await expectExact("rollback", source);
  expect(await files(source)).toEqual(onSource);
  expect(await definitionOf(source, schema)).toBe(await definitionOf(twin, schema));
  expect([...(await leftovers(source)), ...(await leftovers(target))]).toEqual([]);
}

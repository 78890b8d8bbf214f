import { expect, test } from "vitest";
import { definitionOf, rowsOf } from "../support/judge.ts";
import { startRig } from "../support/rig.ts";
import { startMove } from "../support/shard.ts";
import { TABLE_CASES } from "../support/table-cases.ts";

test("awkward tables have their own definitions and replica identities on the new owner", async () => {
  await using rig = await startRig();
  const { schema, keyspace } = await rig.twinned(TABLE_CASES.map(({ setup }) => setup).join(";"));
  const move = await startMove(rig.fleet, keyspace, { retain: 0 });
  expect((await move.reach("done")).verification).toMatchObject({ ok: true, mismatches: [] });
  const unordered = async (node) => (await definitionOf(node, schema)).replace(/,$/gm, "").split("\n");
  expect(await unordered(rig.target)).toEqual(await unordered(rig.twin));
  expect(await rowsOf(rig.target, schema)).toEqual(await rowsOf(rig.twin, schema));
});

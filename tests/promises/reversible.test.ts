import { test } from "vitest";
import { expectExactJourney } from "../support/journey.ts";
import { startRig } from "../support/rig.ts";
import { TABLE_CASES } from "../support/table-cases.ts";

test("awkward tables stay exact through a cutover and a rollback, in a schema with an awkward name", async () => {
  await using rig = await startRig();
  await expectExactJourney(rig, TABLE_CASES, `Shard "1".ü's %I $$ *`);
});

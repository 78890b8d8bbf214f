import { literal, readFingerprint } from "@reshard/postgres";
import { recordObjectsSql } from "../../build.ts";
import { forgetObjectsSql } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { readShardTables } from "../../shape.ts";
import { createSlot, publish } from "../../stream/publication.ts";
import { readRecorded, withVersions } from "../prepare/define.ts";
import { watchSlot } from "../prepare/watch.ts";

/** Sets up the reverse stream, and records the giver's shards as a finished copy of the taker's. */
export async function prepareWayBack(leg: Leg): Promise<void> {
  const { attempt, giver, taker, id } = leg;
  const stream = leg.names.stream("backward");
  await leg.record(taker, { publication: stream, slot: stream });
  await publish(attempt, taker, stream, await readShardTables(leg, taker, stream));
  await createSlot(taker, stream);
  watchSlot(leg, taker, stream);

  const fingerprint = await taker.use((client) => readFingerprint(client, leg.schemas, stream));
  const objects = withVersions(await readRecorded(leg), await readShardTables(leg, taker, stream));
  await giver.change(`
    ${forgetObjectsSql(leg, "all")};
    ${recordObjectsSql(leg, objects)};
    insert into reshard.chunks select move, key, 0, null, 0, 0, 0 from reshard.objects where move = ${id} and version is not null;
    insert into reshard.streams (move, built_for) values (${id}, ${literal(fingerprint)})
      on conflict (move) do update set built_for = excluded.built_for`);
}

/** Cleanup drops only what is on record, and DDL since the cutover may have added to the giver's shards. */
export async function recordGivenBack(leg: Leg): Promise<void> {
  await leg.giver.change(
    `${forgetObjectsSql(leg, "all")}; ${recordObjectsSql(leg, await readRecorded(leg))}`,
  );
}

import {
  checkShape,
  findUnowned,
  notOwned,
  readDependencies,
  readFingerprint,
  type Table,
  unacknowledged,
} from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import { enlistSql, foundCopies, placeCopiesSql } from "../../layout/copies.ts";
import { arm, disarm, isArmed } from "../../layout/fence.ts";
import type { Leg } from "../../runtime/leg.ts";
import { movingTables, readShardTables, type Shape, schemaChanged } from "../../shape.ts";
import { publish } from "../../stream/publication.ts";
import { define } from "./define.ts";
import { outlastOlderSnapshots } from "./older-snapshots.ts";
import { ensureSlot, joinReverseStream } from "./slot.ts";
import { watchGiver } from "./watch.ts";

/** Arms and publishes the giver's tables, and gives the taker empty ones wherever it has none that can be trusted. */
export async function prepare(leg: Leg): Promise<Shape> {
  const { attempt, giver, taker, names, move } = leg;
  await Promise.all([leg.enter("prepare"), giver.claim(), taker.claim()]);
  const unowned = await giver.use((client) => findUnowned(client, move.keyspace, leg.shards));
  refuse(unowned.map((shard) => notOwned(giver.name, shard)));

  const own = { copy: names.prefix, aside: names.prefix, fence: names.fence };
  await leg.record(giver, { ...own, publication: leg.stream, slot: leg.stream });
  await leg.record(taker, { ...own, ownership: move.keyspace });
  await Promise.all([
    giver.change(enlistSql(attempt)),
    leg.kind === "forward" ? foundCopies(leg) : joinReverseStream(leg),
  ]);
  if (leg.kind === "rollback")
    await taker.rows(`${taker.receiverGuard}; ${placeCopiesSql(attempt, "shown")}`);

  const found = await readShardTables(leg, giver);
  const extensions = await confirmMovable(leg, found);
  await outlastOlderSnapshots(leg);
  await arm(attempt, giver, found);
  await publish(attempt, giver, leg.stream, found);
  await disarm(attempt, giver, leg.schemas);

  const fingerprint = await giver.use((client) => readFingerprint(client, leg.schemas, leg.stream));
  attempt.history.fingerprint = fingerprint;
  const [allTables] = await Promise.all([readShardTables(leg, giver), ensureSlot(leg)]);
  if (!allTables.every((table) => isArmed(table) && table.published === table.leaf)) throw schemaChanged();
  const built = await define(leg, { fingerprint, allTables, extensions });
  const shape = { fingerprint, allTables, tables: movingTables(leg, allTables), ...built };
  watchGiver(leg, shape);
  return shape;
}

/** Refuses what DDL since `check` has made impossible. Returns the extensions that the shards need. */
export async function confirmMovable(leg: Leg, tables: Table[]) {
  const { crossings, extensions } = await leg.giver.use((client) => readDependencies(client, leg.schemas));
  // What surrounds the shards matters only to a cutover.
  const findings = checkShape(tables, leg.kind === "retained" ? [] : crossings);
  refuse(unacknowledged(findings, leg.move.options.acknowledge));
  return extensions;
}

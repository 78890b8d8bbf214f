import { findUnowned, literal, notOwned, readFingerprint } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";
import { type Shape, schemaChanged } from "../../shape.ts";
import { define } from "./define.ts";
import { reuse } from "./reuse.ts";
import { ensureSlot, joinReverseStream } from "./slot.ts";
import { watchGiver } from "./watch.ts";

/** Arms and publishes the giver's tables, and empties or makes the taker's wherever it has no rows to trust. */
export async function prepare(leg: Leg): Promise<Shape> {
  const { attempt, giver, taker, move } = leg;
  const { layout } = attempt;
  await Promise.all([leg.enter("prepare"), giver.claim(), taker.claim()]);
  const unowned = await giver.use((client) => findUnowned(client, move.keyspace, leg.shards));
  refuse(unowned.map((shard) => notOwned(giver.name, shard)));
  await layout.enlist(leg);
  if (leg.direction === "backward") await joinReverseStream(leg);

  const [first] = await Promise.all([
    layout.survey(leg),
    leg.record(giver, { publication: leg.stream, slot: leg.stream }),
  ]);
  if (leg.kind !== "retained") {
    await giver.change(
      `update reshard.copies set destination = ${literal(taker.name)} where move = ${leg.id}`,
    );
  }
  await first.arm();
  const fingerprint = await giver.use((client) => readFingerprint(client, first.subject));
  attempt.history.fingerprint = fingerprint;
  const [survey] = await Promise.all([layout.survey(leg), ensureSlot(leg)]);
  if (!survey.isArmed) throw schemaChanged();

  const original = { ...survey, fingerprint };
  const shape = {
    ...original,
    ...(await (survey.builder ? define(leg, original, survey.builder) : reuse(leg, original))),
  };
  watchGiver(leg, shape);
  return shape;
}

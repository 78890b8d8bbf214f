import { findUnowned, literal, notOwned, readFingerprint } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import { readReceiver } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { type Shape, schemaChanged } from "../../shape.ts";
import { define, dump } from "./define.ts";
import { reuse } from "./reuse.ts";
import { ensureSlot, joinReverseStream } from "./slot.ts";
import { watchGiver } from "./watch.ts";

/** The most that one step has in use on the giver, apart from the copy's lanes. */
const CUTOVER_SESSIONS = 5;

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
  const [fingerprint, { builtFor }] = await Promise.all([
    giver.use((client) => readFingerprint(client, first.subject)),
    readReceiver(leg),
  ]);
  attempt.history.fingerprint = fingerprint;
  // The dump takes longest, so what comes next opens its sessions meanwhile.
  const [survey, dumped] = await Promise.all([
    layout.survey(leg),
    first.builder && builtFor !== fingerprint ? dump(leg, first.subject) : null,
    ensureSlot(leg),
    leg.kind === "forward" && Promise.all([giver.warm(CUTOVER_SESSIONS), taker.warm(2)]),
  ]);
  if (!survey.isArmed) throw schemaChanged();

  const original = { ...survey, fingerprint };
  const shape = {
    ...original,
    ...(await (survey.builder ? define(leg, original, survey.builder, dumped) : reuse(leg, original))),
  };
  await survey.builder?.defined?.();
  watchGiver(leg, shape);
  return shape;
}

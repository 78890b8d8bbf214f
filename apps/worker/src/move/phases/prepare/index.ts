import { notOwned } from "@reshard/layouts";
import { findUnowned } from "@reshard/node";
import { literal, readFingerprint } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import { readReceiver } from "../../receiver.ts";
import type { Stream } from "../../runtime/stream.ts";
import { type Shape, schemaChanged } from "../../shape.ts";
import { define, dump } from "./define.ts";
import { reuse } from "./reuse.ts";
import { ensureSlot, joinReverseStream } from "./slot.ts";
import { watchSource } from "./watch.ts";

/** The most that one step has in use on the source, apart from the copy's lanes. */
const CUTOVER_SESSIONS = 5;

/** Arms and publishes the source's tables, and empties or makes the target's wherever it has no rows to trust. */
export async function prepare(stream: Stream): Promise<Shape> {
  const { attempt, source, target, move } = stream;
  const { layout } = attempt;
  await Promise.all([stream.enter("prepare"), source.claim(), target.claim()]);
  const unowned = await source.use((client) => findUnowned(client, move.keyspace, stream.shards));
  refuse(unowned.map((shard) => notOwned(source.name, shard)));
  await layout.enlist(stream);
  if (stream.direction === "backward") await joinReverseStream(stream);

  const [first] = await Promise.all([
    layout.survey(stream),
    stream.record(source, { publication: stream.slot, slot: stream.slot }),
  ]);
  if (stream.kind !== "retained") {
    await source.change(
      `update reshard.copies set destination = ${literal(target.name)} where move = ${stream.id}`,
    );
  }
  await first.arm();
  const [fingerprint, { builtFor }] = await Promise.all([
    source.use((client) => readFingerprint(client, first.subject)),
    readReceiver(stream),
  ]);
  attempt.history.fingerprint = fingerprint;
  // The dump takes longest, so what comes next opens its sessions meanwhile.
  const [survey, dumped] = await Promise.all([
    layout.survey(stream),
    first.builder && builtFor !== fingerprint ? dump(stream, first.subject) : null,
    ensureSlot(stream),
    stream.kind === "forward" && Promise.all([source.warm(CUTOVER_SESSIONS), target.warm(2)]),
  ]);
  if (!survey.isArmed) throw schemaChanged();

  const original = { ...survey, fingerprint };
  const shape = {
    ...original,
    ...(await (survey.builder ? define(stream, original, survey.builder, dumped) : reuse(stream, original))),
  };
  await survey.builder?.defined?.();
  watchSource(stream, shape);
  return shape;
}

import { type Fingerprinted, literal, readFingerprint } from "@reshard/postgres";
import { recordObjectsSql } from "../../build.ts";
import { forgetObjectsSql } from "../../receiver.ts";
import type { Stream } from "../../runtime/stream.ts";
import { createSlot } from "../../stream/publication.ts";
import type { Versioned } from "../prepare/difference.ts";
import { watchSlot } from "../prepare/watch.ts";

export interface WayBack {
  /** Publishes the target's tables. */
  publish(publication: string): Promise<void>;
  /** What the source would have on record if it had just copied them. */
  describe(publication: string): Promise<Versioned[]>;
}

/** Sets up the reverse stream, and records the source's shards as a finished copy of the target's. */
export async function prepareWayBack(
  stream: Stream,
  subject: Fingerprinted,
  wayBack: WayBack,
): Promise<void> {
  const { source, target, id } = stream;
  const publication = stream.names.stream("backward");
  await stream.record(target, { publication, slot: publication });
  await wayBack.publish(publication);
  await createSlot(target, publication);
  watchSlot(stream, target, publication);

  const fingerprint = await target.use((client) => readFingerprint(client, { ...subject, publication }));
  await source.change(`
    ${forgetObjectsSql(stream, "all")};
    ${recordObjectsSql(stream, await wayBack.describe(publication))};
    insert into reshard.chunks select move, key, 0, null, 0, 0, 0 from reshard.objects where move = ${id} and version is not null;
    insert into reshard.streams (move, built_for, lineages)
      values (${id}, ${literal(fingerprint)}, ${literal(stream.attempt.lineages)})
      on conflict (move) do update set built_for = excluded.built_for, lineages = excluded.lineages`);
}

import { type RecordedObject, recordFinishedCopySql } from "@reshard/node";
import { type Fingerprinted, readFingerprint } from "@reshard/postgres";
import { createSlot, watchSlot } from "@reshard/replication";
import type { MoveStream } from "../../runtime/stream.ts";

export interface WayBack {
  /** Publishes the target's tables. */
  publish(publication: string): Promise<void>;
  /** What the source would have on record if it had just copied them. */
  describe(publication: string): Promise<RecordedObject[]>;
}

/** Sets up the reverse stream, and records the source's shards as a finished copy of the target's. */
export async function prepareWayBack(
  stream: MoveStream,
  subject: Fingerprinted,
  wayBack: WayBack,
): Promise<void> {
  const { source, target } = stream;
  const publication = stream.names.stream("backward");
  await stream.record(target, { publication, slot: publication });
  await wayBack.publish(publication);
  await createSlot(target, publication);
  watchSlot(stream, target, publication);

  const fingerprint = await target.use((client) => readFingerprint(client, { ...subject, publication }));
  const objects = await wayBack.describe(publication);
  await source.change(recordFinishedCopySql(stream.key, objects, fingerprint, stream.lineages));
}

import { type Fingerprinted, literal, readFingerprint } from "@reshard/postgres";
import { recordObjectsSql } from "../../build.ts";
import { forgetObjectsSql } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { createSlot } from "../../stream/publication.ts";
import type { Versioned } from "../prepare/difference.ts";
import { watchSlot } from "../prepare/watch.ts";

export interface WayBack {
  /** Publishes the taker's tables. */
  publish(publication: string): Promise<void>;
  /** What the giver would have on record if it had just copied them. */
  describe(publication: string): Promise<Versioned[]>;
}

/** Sets up the reverse stream, and records the giver's shards as a finished copy of the taker's. */
export async function prepareWayBack(leg: Leg, subject: Fingerprinted, wayBack: WayBack): Promise<void> {
  const { giver, taker, id } = leg;
  const publication = leg.names.stream("backward");
  await leg.record(taker, { publication, slot: publication });
  await wayBack.publish(publication);
  await createSlot(taker, publication);
  watchSlot(leg, taker, publication);

  const fingerprint = await taker.use((client) => readFingerprint(client, { ...subject, publication }));
  await giver.change(`
    ${forgetObjectsSql(leg, "all")};
    ${recordObjectsSql(leg, await wayBack.describe(publication))};
    insert into reshard.chunks select move, key, 0, null, 0, 0, 0 from reshard.objects where move = ${id} and version is not null;
    insert into reshard.streams (move, built_for, lineages)
      values (${id}, ${literal(fingerprint)}, ${literal(leg.attempt.lineages)})
      on conflict (move) do update set built_for = excluded.built_for, lineages = excluded.lineages`);
}

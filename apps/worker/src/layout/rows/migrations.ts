import { readRecord } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";
import type { NodeLink } from "../../runtime/node-link.ts";

/** A node's record stands for all its shards. Rows that went between unequal records would miss a migration, or get it twice. */
export async function confirmSameMigrations({ giver, taker }: Leg, schemas: string[]): Promise<void> {
  const read = async (node: NodeLink) => {
    const record = await node.use((client) => readRecord(client, schemas));
    return new Set(
      record.map(({ name, steps }) => (steps === undefined ? name : `${name} up to step ${steps}`)),
    );
  };
  const [ours, theirs] = await Promise.all([read(giver), read(taker)]);
  const [odd] = ours.symmetricDifference(theirs);
  if (odd === undefined) return;
  throw new ReshardError(
    "tables-differ",
    `Node ${ours.has(odd) ? giver.name : taker.name} has migration ${odd}, and the other node has not.`,
    "Run `reshard migrate` again. If a node's tables were made by hand, record that with --mark-applied.",
  );
}

import { readRecord } from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import { ReshardError } from "@reshard/shardmap";
import type { MoveStream } from "../../stream.ts";

/** A node's record stands for all its shards. Rows that went between unequal records would miss a migration, or get it twice. */
export async function confirmSameMigrations(
  { source, target }: MoveStream,
  schemas: string[],
): Promise<void> {
  const read = async (node: NodeLink) => {
    const record = await node.use((client) => readRecord(client, schemas));
    return new Set(
      record.map(({ name, steps }) => (steps === undefined ? name : `${name} up to step ${steps}`)),
    );
  };
  const [ours, theirs] = await Promise.all([read(source), read(target)]);
  const [odd] = ours.symmetricDifference(theirs);
  if (odd === undefined) return;
  throw new ReshardError(
    "tables-differ",
    `Node ${ours.has(odd) ? source.name : target.name} has migration ${odd}, and the other node has not.`,
    "Run `reshard migrate` again. If a node's tables were made by hand, record that with --mark-applied.",
  );
}

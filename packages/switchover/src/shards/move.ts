/** What a switchover of shards asks of the move that runs it, and of the shards' layout. */
import {
  type Direction,
  type MoveIdentity,
  type MoveNames,
  type planListings,
  type RecordedObject,
  recordFinishedCopySql,
} from "@reshard/node";
import { type Fingerprinted, type Queryable, readFingerprint } from "@reshard/postgres";
import { createSlot, type Stream, watchSlot } from "@reshard/replication";

/** The stream of a move. In a rollback its direction is backward, and its source is the move's target. */
export interface ShardStream extends Stream {
  readonly move: MoveIdentity & { options: { publications?: Parameters<typeof planListings>[2] } };
  readonly direction: Direction;
  readonly names: MoveNames;
  /** From now on, a failure of the stream's background work no longer ends the attempt. */
  ignoreBackground(): void;
  /** Ends the attempt at once, which cuts all its connections. */
  abort(reason: unknown): void;
}

/** Where in each node's WAL the shards changed hands. Consumers of the nodes' changes switch at these LSNs. */
export type SwitchLsns = Record<"from" | "to", { node: string; timeline: number; lsn: string }>;

/** How a layout has the source let go of the shards. */
export interface Retirement {
  /** A condition on pg_locks for the transactions, besides the writers, that should end before a try. */
  obstacles: string;
  /** The same for those that no lock keeps out, as they create objects or dump the schemas. A try fails if it meets one. */
  creators: string;
  /** Runs in the switchover's transaction, before the pause. */
  sql: string;
  /** The source's schemas, by the names that they have in that transaction after `sql`. */
  subject: Fingerprinted;
  /** The schemas whose materialized views the move has made on the target. */
  viewSchemas: string[];
  /** Throws if something has changed that the schema's fingerprint does not cover. Runs before each try. */
  confirm(): Promise<void>;
  /** Runs just before each try, once the doubt is on record, and returns what is to run after the try. */
  beforeTry(): Promise<() => Promise<void>>;
  /** Asked in the switchover's transaction after `sql`: whether what `beforeTry` gave the target is still current. */
  isUnchanged(source: Queryable): Promise<boolean>;
}

interface ReverseTables {
  /** Publishes the target's tables. */
  publish(publication: string): Promise<void>;
  /** What the source would have on record if it had just copied them. */
  describe(publication: string): Promise<RecordedObject[]>;
}

/**
 * For a layout to call before the cutover. Makes the publication and the slot by which the source will follow the
 * target afterwards, and records the source's shards as a finished copy of the target's.
 */
export async function prepareReverseStream(
  stream: Stream & Pick<ShardStream, "names">,
  subject: Fingerprinted,
  tables: ReverseTables,
): Promise<void> {
  const { source, target } = stream;
  const publication = stream.names.stream("backward");
  await target.supervisor.record(target.name, { publication, slot: publication });
  await tables.publish(publication);
  await createSlot(target, publication);
  watchSlot(stream, target, publication);

  const fingerprint = await target.use((client) => readFingerprint(client, { ...subject, publication }));
  const objects = await tables.describe(publication);
  await source.change(recordFinishedCopySql(stream.key, objects, fingerprint, stream.lineages));
}

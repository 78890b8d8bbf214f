import type { Client } from "@reshard/node";
import { connect, type NodeAddress, rows } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { NotNow, type Participant, type Pause } from "@reshard/switchover";
import { isRoot, labelOf } from "../tables/classes.ts";
import { sumRows } from "../tables/expressions.ts";
import { referenceTables, type Sharding } from "../tables/sharding.ts";

/** The timeout keeps a process that freezes from holding back vacuum for good. It is longer than any pause. */
const TAKE_SNAPSHOT = `rollback; begin isolation level repeatable read read only;
  set local idle_in_transaction_session_timeout = '2min'; select`;

interface Parts extends Record<"source" | "target", { address: NodeAddress; sharding: Sharding }> {
  /** Closes the proof's sessions. */
  signal: AbortSignal;
  recopy(): Promise<void>;
  onProved(): void;
}

/**
 * Lets no change of home commit until the checksums of both nodes' reference tables agree. The stream may run in
 * another process, so it cannot be stopped at a snapshot's LSN as a move's is. Instead the first try that gets the
 * target current takes a snapshot on each node and gives up. The snapshots are compared before the next try.
 */
export class Proof implements Participant {
  readonly #parts: Parts;
  #sessions: [source: Client, target: Client] | undefined;
  #state: "unproved" | "snapshots taken" | "proved" = "unproved";

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async prepare(): Promise<void> {
    const { source, target, signal, recopy, onProved } = this.#parts;
    this.#sessions ??= await Promise.all([
      connect(source.address, { signal }),
      connect(target.address, { signal }),
    ]);
    if (this.#state !== "snapshots taken") return;
    const [ours, theirs] = await Promise.all([
      readSums(this.#sessions[0], source.sharding),
      readSums(this.#sessions[1], target.sharding),
    ]);
    const differing = [...ours.keys()].filter((table) => ours.get(table) !== theirs.get(table));
    if (differing.length > 0) {
      await recopy();
      throw new ReshardError(
        "reference-differs",
        `Node ${target.address.name} has other rows in ${differing.join(", ")} than the home, ${source.address.name}`,
        `The home is as it was, and its rows are being copied again. Find out what wrote to them on ${target.address.name}, and ask again.`,
      );
    }
    this.#state = "proved";
    onProved();
    throw new NotNow();
  }

  async lastCheck({ main }: Pause): Promise<void> {
    if (this.#state === "proved") return;
    if (!this.#sessions) throw new Error("the proof was not prepared");
    await Promise.all(this.#sessions.map((client) => client.query(TAKE_SNAPSHOT)));
    // This fails if the database has ended the pause, in which case writes may lie between the two snapshots.
    await main.query("select");
    this.#state = "snapshots taken";
    throw new NotNow();
  }
}

async function readSums(client: Client, sharding: Sharding): Promise<Map<string, string | null>> {
  const sums = new Map<string, string | null>();
  for (const table of referenceTables(sharding).filter(isRoot))
    sums.set(labelOf(table), await sumRows(client, table));
  await client.query("rollback");
  return sums;
}

/** A proof lasts only for tables whose later changes the stream carries. */
export async function isAllPublished(
  { client, sharding }: { client: Client; sharding: Sharding },
  publication: string,
): Promise<boolean> {
  const leaves = referenceTables(sharding).flatMap(({ oid, leaf }) => (leaf ? oid : []));
  const published = await rows(
    client,
    `select from pg_publication_rel join pg_publication p on p.oid = prpubid
     where pubname = $1 and prrelid = any($2::oid[])`,
    [publication, leaves],
  );
  return published.length === leaves.length;
}

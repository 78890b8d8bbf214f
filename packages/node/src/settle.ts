import { type NodeAddress, one, type Queryable, rows, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { exhaustSequences, NOTHING_CARRIED, openShardsSql } from "./handover.ts";
import { afterCutover, type Direction, type MoveIdentity, moveNames } from "./names.ts";
import { awaitStandbysUntil } from "./replication/standbys.ts";
import { upgradeNode } from "./schema/upgrade.ts";
import { identifyNode, lineageOf } from "./server.ts";
import { checkAttempt, raiseAttempt } from "./stores/attempts.ts";

/** A node whose sessions are handed out only after the attempt has been raised there. */
interface End {
  name: string;
  use<T>(work: (client: Queryable) => Promise<T>): Promise<T>;
}

interface Unsettled extends MoveIdentity {
  inDoubt?: boolean;
  options?: { maxPauseMs: number; ignoreStandbys?: string[] | undefined };
}

type Position = { node: string; timeline: number; lsn: string };

export interface Settlement {
  /** Null if a node has lost its record of them. */
  positions: { from: Position; to: Position } | null;
}

/** Whether the node has the epoch of the cutover in `direction`, or a later one. */
export async function hasPassed(
  client: Queryable,
  move: MoveIdentity,
  direction: Direction,
): Promise<boolean> {
  const [shard] = afterCutover(move.shards, direction);
  const sql = "select from reshard.ownership where keyspace = $1 and shard = $2 and epoch >= $3";
  return shard !== undefined && (await rows(client, sql, [move.keyspace, shard.id, shard.epoch])).length > 0;
}

async function question(client: Queryable, move: MoveIdentity, direction: Direction) {
  const [record] = await rows<
    Record<"reverseAt" | "lineages" | "givenAt" | "givenTo" | "sealedAt", string | null>
  >(
    client,
    `select case when opened_at is null then position end as "reverseAt", lineages,
            given_at as "givenAt", given_to as "givenTo", sealed_at as "sealedAt"
     from reshard.streams where move = $1`,
    [move.id],
  );
  const node = await identifyNode(client);
  return {
    ...record,
    timeline: node.timeline,
    lineage: lineageOf(node),
    passed: await hasPassed(client, move, direction),
  };
}

/**
 * Finds out whether a cutover has passed its commit point, and if so opens the target. Null if it has not.
 * With the attempt raised on the source, no COMMIT can still be in flight.
 */
export async function finishHandover(
  move: Unsettled,
  source: End,
  target: End,
  direction: Direction,
): Promise<Settlement | null> {
  const given = await source.use((client) => question(client, move, direction));
  if (!given.passed) {
    // A promoted standby may never have got the commit point, and then only the target knows of it.
    const mayHaveLostIt = move.inDoubt && !given.lineages?.split(" ").includes(given.lineage);
    return mayHaveLostIt && (await target.use((client) => hasPassed(client, move, direction)))
      ? { positions: null }
      : null;
  }
  const taken = await target.use((client) => question(client, move, direction));
  // The reverse stream starts only after the opening. A target that has forgotten that was restored, on whatever timeline.
  const isSameServer = given.givenTo === taken.lineage && !given.reverseAt;
  const isWhole = given.givenAt && (isSameServer || given.givenAt === taken.sealedAt);
  if (!taken.passed && !isWhole) {
    throw new ReshardError(
      "copy-incomplete",
      `Node ${target.name} was replaced by a server that may lack rows which ${source.name} handed over, so it is not opened.`,
      `Point ${target.name} at a server that has the cutover, or give the shards back with \`reshard node claim ${source.name}\`.`,
    );
  }
  const carried = await source.use(async (client) => {
    if (taken.passed) return NOTHING_CARRIED;
    const { maxPauseMs = 500, ignoreStandbys } = move.options ?? {};
    await awaitStandbysUntil(client, ignoreStandbys, performance.now() + maxPauseMs);
    return exhaustSequences(client, move, checkAttempt(move));
  });
  const { opened } = await target.use((client) =>
    one<{ opened: string | null }>(client, openShardsSql(move, direction, target.name, carried)),
  );
  if (!given.givenAt || !opened) return { positions: null };
  const from = { node: source.name, timeline: given.timeline, lsn: given.givenAt };
  return { positions: { from, to: { node: target.name, timeline: taken.timeline, lsn: opened } } };
}

/** `finishHandover` for a process that has no sessions on the nodes. */
export function settleCutover(
  move: Unsettled,
  source: NodeAddress,
  target: NodeAddress,
  direction: Direction,
  signal: AbortSignal,
): Promise<Settlement | null> {
  const options = { signal, applicationName: moveNames(move.id).session(move.attempt, "settle") };
  const end = (node: NodeAddress): End => ({
    name: node.name,
    use: (work) =>
      withClient(
        node,
        async (client) => {
          await upgradeNode(client);
          await raiseAttempt(client, move);
          return work(client);
        },
        options,
      ),
  });
  return finishHandover(move, end(source), end(target), direction);
}

import {
  checkAttempt,
  type Direction,
  exhaustSequences,
  hasSwitched,
  identifyNode,
  lineageOf,
  type MoveIdentity,
  moveNames,
  NOTHING_CARRIED,
  openShardsSql,
  raiseAttempt,
  readStream,
  upgradeNode,
} from "@reshard/node";
import { formatLsn, type NodeAddress, one, type Queryable, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { type InDoubt, type NodeSessions, recover } from "../recovery.ts";
import type { SwitchLsns } from "./move.ts";

const DEFAULT_STANDBY_TIMEOUT_MS = 500;

/** The doctor knows a move only from the nodes, and so has neither of the optional fields. */
interface Move extends MoveIdentity {
  inDoubt?: boolean;
  options?: { maxPauseMs: number; ignoreStandbys?: string[] | undefined };
}

/**
 * A move's shards as the subject of `recover`, which gets null for the LSNs if a node has lost its record of them.
 * Both nodes' sessions must be handed out only after the move's attempt has been raised there. That ends the
 * transactions of earlier attempts, so no COMMIT can still be on its way.
 */
export function shardsInDoubt(
  move: Move,
  source: NodeSessions,
  target: NodeSessions,
  direction: Direction,
): InDoubt<SwitchLsns | null> {
  const read = async (client: Queryable) => {
    const stream = await readStream(client, move.id);
    const node = await identifyNode(client);
    const switched = await hasSwitched(client, move, direction);
    return { ...stream, timeline: node.timeline, lineage: lineageOf(node), switched };
  };

  async function findCommit() {
    const onSource = await source.use(read);
    if (!onSource.switched) {
      // If the source is a promoted standby, it may never have received the commit. Then only the target knows of it.
      const mayHaveLostIt = move.inDoubt && !onSource.lineages?.split(" ").includes(onSource.lineage);
      const isEnabled = mayHaveLostIt && (await target.use((client) => hasSwitched(client, move, direction)));
      return isEnabled ? { isEnabled, enableWrites: async () => null } : null;
    }

    const onTarget = await target.use(read);
    const { givenAt, givenTo, openedAt, position } = onSource;
    // The reverse stream starts only once the target takes writes. If it has started, a target that does not take
    // them was restored from a backup, even if it is on the same timeline.
    const hasReverseStreamStarted = openedAt == null && position != null;
    const isSameServer = givenTo === onTarget.lineage && !hasReverseStreamStarted;
    const hasEveryWrite = givenAt && (isSameServer || givenAt === onTarget.sealedAt);
    if (!onTarget.switched && !hasEveryWrite) {
      throw new ReshardError(
        "copy-incomplete",
        `Node ${target.name} was replaced by a server that may lack rows which ${source.name} handed over, so it is not opened.`,
        `Point ${target.name} at a server that has the cutover, or give the shards back with \`reshard node claim ${source.name}\`.`,
      );
    }
    const enableWrites = async () => {
      const carried = onTarget.switched
        ? NOTHING_CARRIED
        : await source.use((client) => exhaustSequences(client, move, checkAttempt(move)));
      const { opened } = await target.use((client) =>
        one<{ opened: string | null }>(client, openShardsSql(move, direction, target.name, carried)),
      );
      if (!givenAt || !opened) return null;
      return {
        from: { node: source.name, timeline: onSource.timeline, lsn: formatLsn(givenAt) },
        to: { node: target.name, timeline: onTarget.timeline, lsn: opened },
      };
    };
    return { isEnabled: onTarget.switched, enableWrites };
  }

  const { ignoreStandbys, maxPauseMs = DEFAULT_STANDBY_TIMEOUT_MS } = move.options ?? {};
  return { source, ignoreStandbys, standbyTimeoutMs: maxPauseMs, findCommit };
}

/** Sessions for `shardsInDoubt` in a process that has no `NodeLink`. Each use opens one, and raises the attempt. */
export function connectAsAttempt(node: NodeAddress, move: MoveIdentity, signal: AbortSignal): NodeSessions {
  const applicationName = moveNames(move.id).session(move.attempt, "recovery");
  return {
    name: node.name,
    use: (work) =>
      withClient(
        node,
        async (client) => {
          await upgradeNode(client);
          await raiseAttempt(client, move);
          return work(client);
        },
        { signal, applicationName },
      ),
  };
}

/** Recovery with no control database: enables writes if the cutover has committed, says whether it has, and publishes nothing. */
export function recoverOnNodes(
  move: Move,
  source: NodeAddress,
  target: NodeAddress,
  direction: Direction,
  signal: AbortSignal,
): Promise<boolean> {
  const connect = (node: NodeAddress) => connectAsAttempt(node, move, signal);
  return recover(shardsInDoubt(move, connect(source), connect(target), direction));
}

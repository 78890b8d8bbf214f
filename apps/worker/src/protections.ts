import {
  afterCutover,
  type Direction,
  dropOverfullSlots,
  hasSwitched,
  isInstalled,
  type MoveIdentity,
  moveNames,
  relieveNode,
  upgradeNode,
} from "@reshard/node";
import { type NodeAddress, one, type Queryable, rows, withClient } from "@reshard/postgres";
import { recoverOnNodes } from "@reshard/switchover";

/** A move or feed, as it was when the control database last answered. */
interface KnownMove extends MoveIdentity {
  source: NodeAddress;
  target: NodeAddress;
  options: { maxRetainedWal: string; maxPauseMs: number; ignoreStandbys?: string[] | undefined };
  /** Whether a worker has its lease. Null while the control database does not answer, or hands out no lease. */
  held: boolean | null;
}

type Report = (kind: string, message: string) => void;

const OPEN_WITHIN_MS = 15_000;

/** What keeps a move from harming its nodes. None of it needs a lease, or anything from the control database. */
export const protections = [
  { name: "bounding WAL", everyMs: 2000, run: boundWal },
  { name: "the relief from a move without a worker", everyMs: 1000, run: relieve },
  { name: "ending a try at the cutover", everyMs: 1000, run: endTry },
];

/** A worker watches only the slot that it reads, and not while it waits to get that far. */
async function boundWal({ id, options }: KnownMove, node: NodeAddress, report: Report): Promise<void> {
  for (const slot of await dropOverfullSlots(node, { id, maxRetainedWal: options.maxRetainedWal })) {
    report(
      "slot-dropped",
      `slot ${slot} on ${node.name} held more than ${options.maxRetainedWal} bytes of WAL and was dropped`,
    );
  }
}

async function relieve(move: KnownMove, node: NodeAddress, report: Report): Promise<void> {
  if (move.held) return;
  const attempt =
    move.held === null ? await withClient(node, (client) => findAbandoned(client, move)) : move.attempt;
  if (attempt === undefined) return;
  for (const table of await relieveNode(node, { id: move.id, attempt }))
    report("schema-changed", `${table} on ${node.name} has lost its key, and will be copied again`);
}

/**
 * The move's latest attempt on this node, unless that shows signs of life. It may be only this process that cannot
 * reach the control database. A worker polls each of its nodes several times a second, on its `watch` session.
 */
async function findAbandoned(client: Queryable, { id }: KnownMove): Promise<number | undefined> {
  if (!(await isInstalled(client))) return undefined;
  const [found] = await rows<{ attempt: number }>(
    client,
    `select attempt from reshard.attempts where move = $1 and not exists (
       select from pg_stat_activity
       where datname = current_database() and starts_with(application_name, $2)
         and case when application_name like '% watch' then state_change else backend_start end > now() - interval '5 s')`,
    [id, `${moveNames(id).prefix} `],
  );
  return found?.attempt;
}

/**
 * Does for the application what the next attempt would, when none can be started. Before the commit point that is
 * to give CREATE back. After it, it is also to open the other node. The map follows when the control database is back.
 */
async function endTry(move: KnownMove, node: NodeAddress, report: Report): Promise<void> {
  if (move.held !== null || move.shards.length === 0) return;
  const [direction, other]: [Direction, NodeAddress] =
    node.name === move.source.name ? ["forward", move.target] : ["backward", move.source];
  const given = await withClient(node, async (client) => {
    const attempt = await findAbandoned(client, move);
    if (attempt === undefined) return undefined;
    await upgradeNode(client);
    const callOff = "select reshard.call_off_try($1, $2) as restored";
    if ((await one<{ restored: boolean }>(client, callOff, [move.id, attempt])).restored)
      report("settled", `CREATE on the shards' schemas was granted again on ${node.name}`);
    return (await hasJustGiven(client, move, direction)) ? { ...move, attempt } : undefined;
  });
  if (!given || (await withClient(other, (client) => hasSwitched(client, move, direction)))) return;
  // A commit point that has passed is final, so going on needs no new attempt. The other node refuses this one
  // if it has seen a later, as it has if a promoted standby lacked the commit point and the move went on there.
  if (await recoverOnNodes(given, node, other, direction, AbortSignal.timeout(OPEN_WITHIN_MS)))
    report("settled", `the shards were opened on ${other.name} while the control database was unavailable`);
}

/** Whether the cutover in `direction` has committed on this node, and nothing has happened to the shards since. */
async function hasJustGiven(client: Queryable, move: KnownMove, direction: Direction): Promise<boolean> {
  const [shard] = afterCutover(move.shards, direction);
  const sql = "select from reshard.ownership where keyspace = $1 and shard = $2 and epoch = $3 and not owned";
  return shard !== undefined && (await rows(client, sql, [move.keyspace, shard.id, shard.epoch])).length > 0;
}

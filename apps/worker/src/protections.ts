import { setTimeout as sleep } from "node:timers/promises";
import type { Move } from "@reshard/contract";
import { type Closable, type Control, follow, sharing } from "@reshard/control";
import {
  type Direction,
  defuseAbandonedMove,
  dropOverfullSlots,
  findAbandonedAttempt,
  hasJustGiven,
  hasSwitched,
  upgradeNode,
} from "@reshard/node";
import { messageOf, type NodeAddress, one, withClient } from "@reshard/postgres";
import { recoverOnNodes } from "@reshard/switchover";
import type { Logger } from "pino";

/** An unfinished move or reference stream, as it was when the control database last answered. */
interface KnownMove extends Pick<Move, "id" | "attempt" | "keyspace" | "shards" | "options"> {
  source: NodeAddress;
  target: NodeAddress;
  /** Whether it has a live lease. Null while the control database does not answer, or gives none for a cutover in doubt. */
  held: boolean | null;
}

/** Tells what a protection did, for the move's events. */
type Report = (kind: string, message: string) => void;

/** What keeps a move from harming its nodes. Each is safe in many processes at once, and needs only the nodes. */
const protections = [
  { name: "bounding WAL", everyMs: 2000, run: boundWal },
  { name: "the relief from a move without a worker", everyMs: 1000, run: relieve },
  { name: "ending a try at the cutover", everyMs: 1000, run: endTry },
];

/** A lease's lapse and an outage send no notification, so unfinished moves are read this often. */
const READ_EVERY_MS = 250;
const CURRENT_FOR_MS = 2000;
/** A move in doubt is taken up at once, unless no lease can be had, as when the control database's disk is full. */
const TAKEN_WITHIN_MS = 5000;
const MAX_UNSAVED_EVENTS = 10_000;
const OPEN_WITHIN_MS = 15_000;
const CLOSE_WITHIN_MS = 1000;

/**
 * Runs the protections on both nodes of every unfinished move and reference stream. It remembers those and the nodes'
 * addresses, so it goes on while the control database is down, and records the events when that is back.
 */
export function protectNodes({ moves, recovery, nodes, changes }: Control, log: Logger): Closable {
  const unlessRunning = sharing<void>();
  const unsaved: [move: string, kind: string, message: string][] = [];
  let known: KnownMove[] = [];
  let [readAt, failed] = [performance.now(), false];
  /** By move and attempt: since when it has been in doubt without a holder. */
  let unheldSince = new Map<string, number>();

  async function read(): Promise<KnownMove[]> {
    const unfinished = await recovery.unfinished();
    const addresses = unfinished.length > 0 ? await nodes.addresses() : [];
    const [now, earlier] = [performance.now(), unheldSince];
    unheldSince = new Map();
    return unfinished.flatMap((move) => {
      const [source, target] = [move.from, move.to].map((node) =>
        addresses.find(({ name }) => name === node),
      );
      const key = `${move.id} ${move.attempt}`;
      if (move.inDoubt && !move.held) unheldSince.set(key, earlier.get(key) ?? now);
      const held = now - (unheldSince.get(key) ?? now) > TAKEN_WITHIN_MS ? null : move.held;
      return source && target ? { ...move, source, target, held } : [];
    });
  }

  const reading = follow("the reading of the moves to protect", changes.watch(["moves"]), log, async () => {
    known = await read().catch((error) => {
      failed = true;
      throw error;
    });
    [readAt, failed] = [performance.now(), false];
    for (; unsaved[0]; unsaved.shift()) await moves.addEvent(...unsaved[0]);
    return known.length > 0 ? READ_EVERY_MS : undefined;
  });

  function start({ name, run }: (typeof protections)[number], move: KnownMove, node: NodeAddress): void {
    const report: Report = (kind, message) => {
      if (move.held === null) log.warn({ move: move.id, event: kind }, message);
      if (unsaved.length < MAX_UNSAVED_EVENTS) unsaved.push([move.id, kind, message]);
    };
    // With the URL in the key, a run that hangs on a former primary does not keep the new one unprotected.
    void unlessRunning(`${name} ${move.id} ${node.name} ${node.url}`, () =>
      run(move, node, report).catch((error) =>
        log.warn({ move: move.id, reason: messageOf(error) }, `${name} on ${node.name} failed`),
      ),
    );
  }

  const timers = protections.map((protection) => {
    let staleRounds = 0;
    return setInterval(() => {
      const isCurrent = !failed && performance.now() - readAt < CURRENT_FOR_MS;
      staleRounds = isCurrent ? 0 : staleRounds + 1;
      // A process that wakes from a freeze knows only old limits, and is about to read the new.
      if (staleRounds === 1 && !failed) return;
      for (const move of known) {
        if (isCurrent && move.attempt === 0) continue;
        for (const node of [move.source, move.target])
          start(protection, isCurrent ? move : { ...move, held: null }, node);
      }
    }, protection.everyMs);
  });

  return {
    close() {
      timers.forEach(clearInterval);
      // The reading may be waiting for a control database that does not answer. Protections are safe to abandon.
      return Promise.race([reading.close(), sleep(CLOSE_WITHIN_MS, undefined, { ref: false })]);
    },
  };
}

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
  // It may be only this process that cannot reach the control database, so the node is asked whether a worker lives.
  const attempt =
    move.held === null
      ? await withClient(node, (client) => findAbandonedAttempt(client, move.id))
      : move.attempt;
  if (attempt === undefined) return;
  for (const table of await defuseAbandonedMove(node, { id: move.id, attempt }))
    report("schema-changed", `${table} on ${node.name} has lost its key, and will be copied again`);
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
    const attempt = await findAbandonedAttempt(client, move.id);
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

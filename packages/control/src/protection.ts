import { setTimeout as sleep } from "node:timers/promises";
import type { Move } from "@reshard/contract";
import { messageOf } from "@reshard/postgres";
import { isNull } from "drizzle-orm";
import type { Logger } from "pino";
import type { Database } from "./database.ts";
import { addEvent } from "./events.ts";
import { held } from "./move-rows.ts";
import type { Nodes } from "./nodes.ts";
import { type Closable, follow, repeat } from "./repeat.ts";
import { moves } from "./schema/moves.ts";
import { sharing } from "./sharing.ts";

type Address = Awaited<ReturnType<Nodes["address"]>>;

/** An unfinished move or feed, as it was when the control database last answered. */
export interface KnownMove
  extends Pick<Move, "id" | "attempt" | "keyspace" | "shards" | "options" | "inDoubt"> {
  source: Address;
  target: Address;
  /** Whether it has a live lease. Null while the control database does not answer, or gives none to settle a cutover. */
  held: boolean | null;
}

export interface Protection {
  name: string;
  everyMs: number;
  /** Must be safe when many processes run it at once. It tells `report` what it did, for the move's events. */
  run(move: KnownMove, node: Address, report: (kind: string, message: string) => void): Promise<void>;
}

/** Less than any move takes from its creation to its first change on a node that could do harm. */
const READ_EVERY_MS = 250;
const CURRENT_FOR_MS = 2000;
/** A move in doubt is taken up at once, unless no lease can be had, as when the control database's disk is full. */
const TAKEN_WITHIN_MS = 5000;
const MAX_UNSAVED_EVENTS = 10_000;
const CLOSE_WITHIN_MS = 1000;

/**
 * Runs the protections on both nodes of every unfinished move and feed. It remembers those and the nodes'
 * addresses, so it goes on while the control database is down, and records the events when that is back.
 */
export function protectNodes(db: Database, nodes: Nodes, protections: Protection[], log: Logger): Closable {
  const unlessRunning = sharing<void>();
  const unsaved: { move: string; kind: string; message: string }[] = [];
  let known: KnownMove[] = [];
  let readAt = performance.now();
  let failed = false;
  let waitingSince = new Map<string, number>();

  const reading = follow(
    "the reading of the moves to protect",
    db.changes.watch(["moves"]),
    log,
    async () => {
      try {
        const [read, now, earlier] = [await readMoves(db, nodes), performance.now(), waitingSince];
        waitingSince = new Map();
        known = read.map((move) => {
          if (move.held || !move.inDoubt) return move;
          const key = `${move.id} ${move.attempt}`;
          const since = earlier.get(key) ?? now;
          waitingSince.set(key, since);
          return now - since > TAKEN_WITHIN_MS ? { ...move, held: null } : move;
        });
        [readAt, failed] = [now, false];
      } catch (error) {
        failed = true;
        throw error;
      }
      for (let event = unsaved[0]; event; event = unsaved[0]) {
        // A move that is finished may have been deleted with its keyspace.
        if (known.some(({ id }) => id === event.move))
          await addEvent(db.sql, event.move, event.kind, event.message);
        unsaved.shift();
      }
      return known.length > 0 ? READ_EVERY_MS : undefined;
    },
  );

  function spawn({ name, run }: Protection, move: KnownMove, node: Address): void {
    const report = (kind: string, message: string) => {
      if (move.held === null) log.warn({ move: move.id, event: kind }, message);
      if (unsaved.length < MAX_UNSAVED_EVENTS) unsaved.push({ move: move.id, kind, message });
    };
    // With the URL in the key, a task that hangs on a former primary does not keep the new one unprotected.
    void unlessRunning(`${name} ${move.id} ${node.name} ${node.url}`, () =>
      run(move, node, report).catch((error) =>
        log.warn({ move: move.id, reason: messageOf(error) }, `${name} on ${node.name} failed`),
      ),
    );
  }

  const loops = protections.map((protection) => {
    let staleRounds = 0;
    return repeat(protection.name, protection.everyMs, log, async () => {
      const isCurrent = !failed && performance.now() - readAt < CURRENT_FOR_MS;
      staleRounds = isCurrent ? 0 : staleRounds + 1;
      // A process that wakes from a freeze knows only old limits, and is about to read the new.
      if (staleRounds === 1 && !failed) return;
      for (const move of known) {
        if (isCurrent && move.attempt === 0) continue;
        for (const node of [move.source, move.target])
          spawn(protection, isCurrent ? move : { ...move, held: null }, node);
      }
    });
  });

  return {
    async close() {
      const closed = Promise.all([reading, ...loops].map((loop) => loop.close()));
      // The reading may be waiting for a control database that does not answer. Protections are safe to abandon.
      await Promise.race([closed, sleep(CLOSE_WITHIN_MS, undefined, { ref: false })]);
    },
  };
}

async function readMoves(db: Database, nodes: Nodes): Promise<KnownMove[]> {
  const { id, attempt, keyspace, shards, options, inDoubt, from, to } = moves;
  const rows = await db.sql
    .select({ id, attempt, keyspace, shards, options, inDoubt, from, to, held })
    .from(moves)
    .where(isNull(moves.finishedAt));
  if (rows.length === 0) return [];
  const addresses = new Map((await nodes.addresses()).map((node) => [node.name, node]));
  return rows.flatMap(({ from, to, ...move }) => {
    const [source, target] = [addresses.get(from), addresses.get(to)];
    return source && target ? { ...move, source, target } : [];
  });
}

import type { Control, Feed } from "@reshard/control";
import { type Finding, type Layout, ReshardError } from "@reshard/shardmap";

export function notReady(keyspace: string, obstacle: string): ReshardError {
  const message = `The home of ${keyspace} cannot change yet: it waits for ${obstacle}`;
  return new ReshardError("home-not-ready", message, "Nothing was changed. Ask again after that.");
}

export async function findHold(control: Control, keyspace: string): Promise<string | undefined> {
  const hold = await control.holds.on(keyspace);
  return hold && `the end of hold ${hold.id} (${hold.reason})`;
}

export async function findFeed(control: Control, keyspace: string, to: string): Promise<Feed | undefined> {
  return (await control.feeds.list()).find((feed) => feed.keyspace === keyspace && feed.to === to);
}

/** What a handover has to wait for, if anything. */
export async function findObstacle(
  control: Control,
  name: string,
  heir: string,
): Promise<string | undefined> {
  const { layout, shards } = await control.keyspaces.map(name);
  if (layout.kind !== "rows" || layout.home === heir || !shards.some(({ node }) => node === heir)) return;
  // A move reads the home once, and waits for that node's reference rows.
  const [move] = await control.moves.unfinished(name);
  if (move) return `move ${move.id} to be cleaned up`;
  const feed = await findFeed(control, name, heir);
  const follows =
    feed?.held && feed.from === layout.home && feed.goal === "move" && feed.phase === "catch-up";
  if (layout.reference?.length && !follows) return `the reference tables to reach ${heir}`;
  return findHold(control, name);
}

export function warnOfLocalTables(layout: Layout): Finding[] {
  if (layout.kind !== "rows" || !layout.home || !layout.local?.length) return [];
  return [
    {
      code: "local-tables-stay",
      object: layout.home,
      message: `The rows that node ${layout.home} has in local tables stay behind: ${layout.local.join(", ")}.`,
      hint: "Copy any that you still need before you retire its server.",
    },
  ];
}

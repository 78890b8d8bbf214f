/** The change of home: another node becomes the one on which a keyspace's reference tables are written. */

import type { HomeAnswer, HomeRequest } from "@reshard/contract";
import type { Control, Feed, Feeds } from "@reshard/control";
import { type HomeChange, type HomeSubject, homeNotReady, layoutOf } from "@reshard/layouts";
import { moveNames } from "@reshard/node";
import { isCanceled, transientCause } from "@reshard/postgres";
import { type Finding, finding, type Layout, ReshardError, traitsOf } from "@reshard/shardmap";
import { describeHold, switchOver } from "@reshard/switchover";
import { type Change, changeKeyspace } from "../changing.ts";
import { recoverHome } from "./recover.ts";

/** `changeHome`, with the answer that the API gives. */
export async function requestHome(
  control: Control,
  name: string,
  { node, ...options }: HomeRequest,
): Promise<HomeAnswer> {
  const { layout } = await control.keyspaces.get(name);
  const pauseMs = await changeHome(control, name, node, options);
  if (pauseMs === null) return { home: node, pauseMs, warnings: [] };
  return { home: node, pauseMs: Math.round(pauseMs), warnings: warnOfLocalTables(layout) };
}

/**
 * Makes a node that has shards of a `rows` keyspace its home. Returns how long the old home held its writers
 * in the pause that committed, or null if the node was the home already.
 */
export function changeHome(control: Control, name: string, to: string, limits: HomeChange["limits"]) {
  return changeKeyspace(control, name, "a change of home", async (held): Promise<number | null> => {
    await recoverHome(control, held);
    await control.keyspaces.refuseChanging(name);
    const map = await control.keyspaces.map(name);
    const [{ references }, { home, referenceTables }] = [layoutOf(name, map), traitsOf(map.layout)];
    if (!references || !home) throw new ReshardError("no-home", `Keyspace ${name} has no home`);
    const [source, target] = [await control.nodes.address(home), await control.nodes.address(to)];
    if (to === home) return null;
    if (!map.shards.some(({ node }) => node === to)) {
      const hint = "Move a shard there first, which brings the reference tables along.";
      throw new ReshardError("invalid-home", `Node ${to} has no shard of ${name}`, hint);
    }
    const obstacle = await findObstacle(control, name, to);
    if (obstacle) throw homeNotReady(name, obstacle);

    const feed = referenceTables.length > 0 ? await findFeed(control.feeds, name, to) : undefined;
    const change = {
      source,
      target,
      slot: feed && moveNames(feed.id).stream("forward"),
      limits,
      findHold: () => findHold(control, name),
      // The stream that replaces it starts by merging the home's rows in.
      async recopy() {
        const current = await findFeed(control.feeds, name, to);
        if (current) await control.feeds.end(current.id);
      },
    };
    return references.changeHome(change, async (subject) => {
      await switchHome(control, held, subject, to, limits);
      return subject.blockedMs;
    });
  });
}

/**
 * However a try ends, recovery then asks the nodes and publishes what they say. It is told the target, as another
 * process clears the doubt if this one has lost the keyspace's lock unawares.
 */
function switchHome(
  control: Control,
  held: Change,
  home: HomeSubject,
  to: string,
  limits: HomeChange["limits"],
) {
  const name = held.keyspace;
  const resolve = () => recoverHome(control, held, to, limits.ignoreStandbys);
  return switchOver(home, {
    markInDoubt: () => control.homes.begin(name, to),
    clearDoubt: async () => void (await resolve()),
    async publish() {
      if (!(await resolve()))
        throw homeNotReady(name, `${home.source.name} to recover, as it has lost a commit`);
    },
    async guardTry(tryOnce) {
      try {
        return await tryOnce().finally(() => home.closeTry());
      } catch (error) {
        if (await resolve()) return true;
        // The database ends a pause that overruns by ending its session, or by cancelling its statement.
        if (transientCause(error) || isCanceled(error)) return false;
        throw error;
      }
    },
  });
}

async function findHold(control: Pick<Control, "holds">, keyspace: string): Promise<string | undefined> {
  const hold = await control.holds.on(keyspace);
  return hold && describeHold(hold);
}

async function findFeed(feeds: Feeds, keyspace: string, to: string): Promise<Feed | undefined> {
  return (await feeds.list()).find((feed) => feed.keyspace === keyspace && feed.to === to);
}

/** What a change of home to node `to` has to wait for, if anything. */
export async function findObstacle(control: Control, name: string, to: string): Promise<string | undefined> {
  const { layout, shards } = await control.keyspaces.map(name);
  const { home, referenceTables } = traitsOf(layout);
  if (!home || home === to || !shards.some(({ node }) => node === to)) return;
  // A move reads which node is the home only once, and then waits for that node's reference rows.
  const [move] = await control.moves.unfinished(name);
  if (move) return `move ${move.id} to be cleaned up`;
  const feed = await findFeed(control.feeds, name, to);
  const isStreaming = feed?.held && feed.from === home && feed.goal === "move" && feed.phase === "catch-up";
  if (referenceTables.length > 0 && !isStreaming) return `the reference tables to reach ${to}`;
  return findHold(control, name);
}

export function warnOfLocalTables(layout: Layout): Finding[] {
  const { home, localTables } = traitsOf(layout);
  if (!home || localTables.length === 0) return [];
  return [
    finding(
      "local-tables-stay",
      home,
      `The rows that node ${home} has in local tables stay behind: ${localTables.join(", ")}.`,
    ),
  ];
}

/** The change of home: another node becomes the one on which a keyspace's reference tables are written. */
import type { Control, Feed } from "@reshard/control";
import { checkDefinitions, readNodeTables } from "@reshard/layouts";
import { atLength, moveNames } from "@reshard/node";
import { sqlState, transientCause } from "@reshard/postgres";
import { type Finding, type Layout, ReshardError, refuse } from "@reshard/shardmap";
import { describeHold, switchOver } from "@reshard/switchover";
import { changeKeyspace } from "../changing.ts";
import { recoverHome } from "./recover.ts";
import { Home, type HomeLimits, notReady } from "./subject.ts";

/**
 * Makes a node that has shards of a `rows` keyspace its home. Returns how long the old home held its writers
 * in the pause that committed, or null if the node was the home already.
 */
export function changeHome(control: Control, name: string, to: string, limits: HomeLimits) {
  return changeKeyspace(control, name, "a change of home", async (): Promise<number | null> => {
    await recoverHome(control, name);
    await control.keyspaces.refuseChanging(name);
    const { layout, routing, shards } = await control.keyspaces.map(name);
    if (layout.kind !== "rows" || !layout.home)
      throw new ReshardError("no-home", `Keyspace ${name} has no home`, "Only the rows layout has one.");
    const [source, target] = [await control.nodeAddress(layout.home), await control.nodeAddress(to)];
    if (to === layout.home) return null;
    if (!shards.some(({ node }) => node === to)) {
      const hint = "Move a shard there first, which brings the reference tables along.";
      throw new ReshardError("invalid-home", `Node ${to} has no shard of ${name}`, hint);
    }
    const obstacle = await findObstacle(control, name, to);
    if (obstacle) throw notReady(name, obstacle);

    const keyspace = { name, layout, routing };
    const [ours, theirs] = await Promise.all([
      readNodeTables(source, keyspace),
      readNodeTables(target, keyspace),
    ]);
    refuse(await checkDefinitions([ours, theirs], ours));
    const feed = layout.reference?.length ? await findFeed(control, name, to) : undefined;
    return atLength(source, (onSource) =>
      atLength(target, async (onTarget) => {
        using home = await Home.open({
          source: { address: source, client: onSource, sharding: ours.sharding },
          target: { address: target, client: onTarget, sharding: theirs.sharding },
          slot: feed && moveNames(feed.id).stream("forward"),
          limits,
          findHold: () => findHold(control, name),
          // The stream that replaces it starts by merging the home's rows in.
          async recopy() {
            const current = await findFeed(control, name, to);
            if (current) await control.feeds.end(current.id);
          },
        });
        await switchHome(control, home, name, to, limits);
        return home.blockedMs;
      }),
    );
  });
}

/**
 * However a try ends, recovery then asks the nodes and publishes what they say. It is told the target, as another
 * process clears the doubt if this one has lost the keyspace's lock unawares.
 */
function switchHome(control: Control, home: Home, name: string, to: string, limits: HomeLimits) {
  const resolve = () => recoverHome(control, name, to, limits.ignoreStandbys);
  return switchOver(home, {
    markInDoubt: () => control.homes.begin(name, to),
    clearDoubt: async () => void (await resolve()),
    async publish() {
      if (!(await resolve())) throw notReady(name, `${home.source.name} to recover, as it has lost a commit`);
    },
    async guardTry(tryOnce) {
      try {
        return await tryOnce().finally(() => home.closeTry());
      } catch (error) {
        const hasCommitted = await resolve();
        // The database ends a pause that overruns by ending its session, or by cancelling its statement.
        if (transientCause(error) || sqlState(error) === "57014") return hasCommitted;
        throw error;
      }
    },
  });
}

async function findHold(control: Control, keyspace: string): Promise<string | undefined> {
  const hold = await control.holds.on(keyspace);
  return hold && describeHold(hold);
}

async function findFeed(control: Control, keyspace: string, to: string): Promise<Feed | undefined> {
  return (await control.feeds.list()).find((feed) => feed.keyspace === keyspace && feed.to === to);
}

/** What a change of home to node `to` has to wait for, if anything. */
export async function findObstacle(control: Control, name: string, to: string): Promise<string | undefined> {
  const { layout, shards } = await control.keyspaces.map(name);
  if (layout.kind !== "rows" || layout.home === to || !shards.some(({ node }) => node === to)) return;
  // A move reads which node is the home only once, and then waits for that node's reference rows.
  const [move] = await control.moves.unfinished(name);
  if (move) return `move ${move.id} to be cleaned up`;
  const feed = await findFeed(control, name, to);
  const isStreaming =
    feed?.held && feed.from === layout.home && feed.goal === "move" && feed.phase === "catch-up";
  if (layout.reference?.length && !isStreaming) return `the reference tables to reach ${to}`;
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
